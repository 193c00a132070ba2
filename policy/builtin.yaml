default: free
policies:
  - {name: free, tier: free, algorithm: sliding_counter, max_requests: 100, window: 1m}
  - {name: pro, tier: pro, algorithm: sliding_counter, max_requests: 1000, window: 1m}
  - {name: premium, tier: premium, algorithm: sliding_counter, max_requests: 1000, window: 1m}
