# The policies behind every gateway in this folder:
#   weir serve --policies examples/policies.yaml
default: visitors
policies:
  - {name: visitors, per: client, algorithm: sliding_counter, max_requests: 100, window: 1m}
  - {name: logins, algorithm: sliding_log, max_requests: 5, window: 1m}
  - {name: exempt, unlimited: true}
assignments:
  - {resource: /health, policy: exempt}
  - {resource: /login, dimension: ip, policy: logins}
gateway:
  # Where the proxies call weir from. Only they may say who the caller is.
  trusted_proxies: [127.0.0.1, "::1"]
  keys:
    - {dimension: ip}
