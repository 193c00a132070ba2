package main

import (
	"fmt"
	"log/slog"
	"os"
	"strconv"

	"github.com/spf13/pflag"
	"golang.org/x/net/http/httpguts"

	"github.com/weir-limiter/weir/transport/server"
)

// envoyFlags are the flags of weir serve for Envoy's rate limit service.
type envoyFlags struct {
	files  envoyFiles
	config server.EnvoyConfig
}

func (e *envoyFlags) add(flags *pflag.FlagSet) {
	e.files.addFlags(flags)
	flags.BoolVar(&e.config.Shadow, "envoy-shadow-mode", false, "count Envoy's requests, but tell it to let all of them pass")
	flags.BoolVar(&e.config.Quota, "envoy-quota-mode", false, "deny a request of the rule files' domains only if all of its descriptors are over")
	flags.BoolVar(&e.config.DynamicMetadata, "envoy-dynamic-metadata", false, "give Envoy the request, and the metadata of the rules that passed")
	flags.BoolVar(&e.config.Headers, "envoy-headers", false, "have Envoy add the next three headers to its responses")
	flags.StringVar(&e.config.LimitHeader, "envoy-limit-header", "RateLimit-Limit", "`NAME` of the header with the limit")
	flags.StringVar(&e.config.RemainingHeader, "envoy-remaining-header", "RateLimit-Remaining", "`NAME` of the header with what is left")
	flags.StringVar(&e.config.ResetHeader, "envoy-reset-header", "RateLimit-Reset", "`NAME` of the header with the seconds until the reset")
}

func (e *envoyFlags) resolve(flags *pflag.FlagSet, logger *slog.Logger) (server.EnvoyConfig, error) {
	if err := e.files.inherit(flags); err != nil {
		return server.EnvoyConfig{}, err
	}
	config := e.config
	config.Dir, config.Files = e.files.dir, e.files.options
	for _, name := range []string{config.LimitHeader, config.RemainingHeader, config.ResetHeader} {
		if !httpguts.ValidHeaderFieldName(name) {
			return config, fmt.Errorf("--envoy-limit-header, --envoy-remaining-header and --envoy-reset-header take the name of a header, not %q", name)
		}
	}
	const spareOthers = "STOP_CACHE_KEY_INCREMENT_WHEN_OVERLIMIT"
	if on, _ := strconv.ParseBool(os.Getenv(spareOthers)); on && config.Dir != "" {
		logger.Warn(spareOthers + " does nothing here; write charge_denied: false beside domain in the rule files")
	}
	return config, nil
}
