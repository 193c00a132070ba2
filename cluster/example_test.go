package cluster_test

import (
	"context"
	"fmt"
	"log"
	"log/slog"

	"github.com/weir-limiter/weir/cluster"
	"github.com/weir-limiter/weir/policy"
)

// A limiter inside your own process.
func Example() {
	policies, err := policy.Parse("policies.yaml", []byte(`
default: logins
policies:
  - {name: logins, algorithm: sliding_log, max_requests: 2, window: 1h}
`))
	if err != nil {
		log.Fatal(err)
	}
	node, err := cluster.Start(cluster.Config{Policies: policies, Logger: slog.New(slog.DiscardHandler)})
	if err != nil {
		log.Fatal(err)
	}
	for range 3 {
		answer, err := node.Check(context.Background(), cluster.Check{
			Keys: []cluster.Key{{ClientID: "ann", Resource: "/login", Dimension: "user"}},
		})
		if err != nil {
			log.Fatal(err)
		}
		fmt.Println(answer.Allowed, answer.Reason, answer.Remaining)
	}
	if err := node.Close(); err != nil {
		log.Fatal(err)
	}
	// Output:
	// true ok 1
	// true ok 0
	// false over_limit 0
}
