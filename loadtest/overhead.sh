#!/usr/bin/env bash
# Measures what replication and saving cost. weir has no switch for replication,
# so this builds a second binary whose shards get no secondary, and runs the two
# in turn on three nodes. Arguments go to weir loadtest.
set -euo pipefail
cd "$(dirname "$0")/.."
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

protocol=$PWD/cluster/internal/protocol
sed 's/secondary != nil &&/false \&\&/' "$protocol/duties.go" >"$work/duties.go"
sed 's/c.follower, c.whole = from, true/w.send(from, kindUnfollow, s, nil)/' "$protocol/custody.go" >"$work/custody.go"
for file in duties.go custody.go; do
	if cmp -s "$protocol/$file" "$work/$file"; then
		echo "$file no longer has the line that this script changes" >&2
		exit 1
	fi
done
printf '{"Replace": {"%s": "%s", "%s": "%s"}}' \
	"$protocol/duties.go" "$work/duties.go" "$protocol/custody.go" "$work/custody.go" >"$work/overlay.json"
go build -o "$work/with" ./cmd/weir
go build -o "$work/without" -overlay "$work/overlay.json" ./cmd/weir

echo 'default: all
policies: [{name: all, algorithm: fixed_window, max_requests: 1000000000, window: 1h}]' >"$work/policies.yaml"

measure() { # BINARY ARGUMENTS...
	"$work/$1" loadtest --spawn 3 --warmup 1s --duration 3s --json --serve-arg=--policies="$work/policies.yaml" "${@:2}" |
		sed -n 's/^ *"decisions_per_second": *\([0-9]*\).*/\1/p' | head -1 >>"$work/$1.rates"
}
for _ in 1 2 3 4 5; do
	measure with "$@"
	measure without --serve-arg=--no-data "$@"
done
for binary in with without; do
	echo "$binary replication and saving: median $(sort -n "$work/$binary.rates" | sed -n 3p) a second, of $(xargs <"$work/$binary.rates")"
done
