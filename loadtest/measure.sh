#!/usr/bin/env bash
# Measures every figure of docs/performance.md. It needs Linux, redis-server, 4 GiB of
# memory and a quiet machine. Arguments go to the comparison in peers.
set -euo pipefail
cd "$(dirname "$0")/.."

go run -C loadtest/peers . --duration 2s --warmup 700ms "$@"

bench() { go test -run '^$' -count 3 -bench "$@" | grep -E '^(Benchmark|FAIL|---)'; }
bench 'CheckBatch/alone|ReserveAndCommit|WatchedChecks' ./cluster
bench ApplyRules ./policy
bench Import100000 ./cmd/weir/internal/e2e
bench Growth ./cluster/internal/sim -benchtime 3x
