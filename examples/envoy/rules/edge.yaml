# A rule file of envoyproxy/ratelimit, which weir reads as it is.
domain: edge
descriptors:
  - key: remote_address
    rate_limit:
      name: per-address
      unit: hour
      requests_per_unit: 1000
  - key: remote_address
    value: 10.*
    rate_limit:
      unlimited: true
