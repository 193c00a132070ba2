# Envoy on :8000, in front of a backend on :3000, limited by three weir nodes.
#   weir serve --policies examples/policies.yaml --envoy-config examples/envoy/rules
#   envoy -c examples/envoy/envoy.yaml
# It shows both kinds of domain, as a filter each. Keep the one that you need.
static_resources:
  listeners:
    - name: web
      address:
        socket_address: {address: 127.0.0.1, port_value: 8000}
      filter_chains:
        - filters:
            - name: envoy.filters.network.http_connection_manager
              typed_config:
                "@type": type.googleapis.com/envoy.extensions.filters.network.http_connection_manager.v3.HttpConnectionManager
                stat_prefix: web
                # The caller is the connection's peer, whatever X-Forwarded-For claims. Behind a
                # load balancer that appends to that header, trust 1 hop, or all callers share a quota.
                use_remote_address: true
                xff_num_trusted_hops: 0
                # A repeated request id spends nothing, so the client must not choose it. Envoy keeps the
                # one that a private address sends: this removes it first, and Envoy generates a new one.
                early_header_mutation_extensions:
                  - name: envoy.http.early_header_mutation.header_mutation
                    typed_config:
                      "@type": type.googleapis.com/envoy.extensions.http.early_header_mutation.header_mutation.v3.HeaderMutation
                      mutations: [{remove: x-request-id}]
                generate_request_id: true
                route_config:
                  virtual_hosts:
                    - name: site
                      domains: ["*"]
                      routes:
                        - match: {prefix: /}
                          route: {cluster: backend}
                      rate_limits:
                        - stage: 0
                          actions:
                            - remote_address: {}
                        - stage: 1
                          actions:
                            # The request, for the policy file's gateway section to take the keys from.
                            - generic_key: {descriptor_key: rules, descriptor_value: "1"}
                            - remote_address: {}
                            - request_headers: {header_name: ":method", descriptor_key: method}
                            - request_headers: {header_name: ":authority", descriptor_key: host}
                            - request_headers: {header_name: ":path", descriptor_key: path}
                            # So that a call which Envoy sends again spends once.
                            - request_headers: {header_name: x-request-id, descriptor_key: request_id}
                            # One for each header that it names. Without skip_if_absent, a
                            # request that lacks the header would not be checked at all.
                            - request_headers: {header_name: authorization, descriptor_key: "header:authorization", skip_if_absent: true}
                            - request_headers: {header_name: x-api-key, descriptor_key: "header:x-api-key", skip_if_absent: true}
                http_filters:
                  # The rules in rules/edge.yaml.
                  - name: envoy.filters.http.ratelimit
                    typed_config:
                      "@type": type.googleapis.com/envoy.extensions.filters.http.ratelimit.v3.RateLimit
                      domain: edge
                      stage: 0
                      # A failover takes up to a second. With the default of 20 ms, a copy
                      # answers the requests that meet one; with this they wait for it.
                      timeout: 1s
                      rate_limit_service: &weir
                        transport_api_version: V3
                        grpc_service:
                          envoy_grpc: {cluster_name: weir}
                          # Otherwise a request passes uncounted if it meets a node that has just stopped.
                          retry_policy:
                            retry_on: connect-failure,refused-stream,reset
                            num_retries: 2
                            retry_back_off: {base_interval: 0.01s}
                  # weir's own policies, in ../policies.yaml.
                  - name: envoy.filters.http.ratelimit
                    typed_config:
                      "@type": type.googleapis.com/envoy.extensions.filters.http.ratelimit.v3.RateLimit
                      domain: weir
                      stage: 1
                      timeout: 1s
                      enable_x_ratelimit_headers: DRAFT_VERSION_03
                      rate_limit_service: *weir
                  - name: envoy.filters.http.router
                    typed_config:
                      "@type": type.googleapis.com/envoy.extensions.filters.http.router.v3.Router
  clusters:
    - name: backend
      load_assignment:
        cluster_name: backend
        endpoints:
          - lb_endpoints:
              - endpoint: {address: {socket_address: {address: 127.0.0.1, port_value: 3000}}}
    - name: weir
      connect_timeout: 0.25s
      typed_extension_protocol_options:
        envoy.extensions.upstreams.http.v3.HttpProtocolOptions:
          "@type": type.googleapis.com/envoy.extensions.upstreams.http.v3.HttpProtocolOptions
          explicit_http_config:
            http2_protocol_options: {}
      health_checks:
        - grpc_health_check: {service_name: ratelimit}
          timeout: 0.5s
          interval: 1s
          no_traffic_interval: 1s
          unhealthy_threshold: 1
          healthy_threshold: 1
      load_assignment:
        cluster_name: weir
        endpoints:
          - lb_endpoints:
              - endpoint: {address: {socket_address: {address: 127.0.0.1, port_value: 8081}}}
              - endpoint: {address: {socket_address: {address: 127.0.0.2, port_value: 8081}}}
              - endpoint: {address: {socket_address: {address: 127.0.0.3, port_value: 8081}}}
