package server

import (
	"context"

	"github.com/weir-limiter/weir/policy"
)

func (s *Server) loadPolicies() error {
	if s.config.PolicyFile == "" {
		return nil
	}
	set, err := policy.Load(s.config.PolicyFile)
	if err != nil {
		return err
	}
	s.logWarnings(set)
	s.config.Node.Policies = set
	reloaded := s.metrics.Reloads("policies")
	s.tasks = append(s.tasks, func(ctx context.Context) { s.watchPolicies(ctx, reloaded) })
	return nil
}

// watchPolicies gives the node each good version of the file, until ctx ends.
func (s *Server) watchPolicies(ctx context.Context, reloaded func(error)) {
	path := s.config.PolicyFile
	policy.Watch(ctx, path, s.config.Node.Policies, func(set *policy.Set) {
		s.node.SetPolicies(set)
		reloaded(nil)
		s.logger.Info("policies reloaded", "file", path, "sha256", set.Hash())
		s.logWarnings(set)
	}, func(err error) {
		reloaded(err)
		s.logger.Error("policy file refused; the last good one stays", "file", path, "error", err)
	})
}

func (s *Server) logWarnings(set *policy.Set) {
	for _, warning := range set.Warnings() {
		s.logger.Warn("policy file", "warning", warning.String())
	}
}
