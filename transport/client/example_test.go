package client_test

import (
	"context"
	"fmt"
	"log"
	"time"

	"github.com/weir-limiter/weir/transport/client"
	"github.com/weir-limiter/weir/transport/weirv1"
)

func Example() {
	limiter, err := client.New([]string{"weir-1:8081", "weir-2:8081", "weir-3:8081"})
	if err != nil {
		log.Fatal(err)
	}
	defer limiter.Close() //nolint:errcheck // Nothing is left to lose.

	ctx, cancel := context.WithTimeout(context.Background(), 2*time.Second)
	defer cancel()
	answer, err := limiter.Check(ctx, &weirv1.CheckRequest{ClientId: "acme", Resource: "/search", Dimension: "user"})
	switch {
	case err != nil:
		fmt.Println("no verdict:", err)
	case answer.Allowed:
		fmt.Println("allowed;", answer.Remaining, "left")
	default:
		fmt.Println("denied; retry in", answer.RetryAfterMs, "ms")
	}
}
