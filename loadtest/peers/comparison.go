package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/weir-limiter/weir/loadtest"
)

// comparison holds the command's flags.
type comparison struct {
	only, without         []string
	rounds, clients       int
	duration, warmup      time.Duration
	weir, against, report string
	rlsServers            map[string]string
	asJSON                bool
}

// contest is a scenario and its measurements.
type contest struct {
	Name    string   `json:"name"`
	Title   string   `json:"title"`
	Entries []*entry `json:"entries"`

	columns []column
}

type entry struct {
	Name string             `json:"name"`
	Runs []*loadtest.Result `json:"runs"`

	entrant
}

func (c *comparison) run(ctx context.Context, stdout, stderr io.Writer) error {
	dir, err := os.MkdirTemp("", "weir-peers-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir) //nolint:errcheck // It is in the system's temporary directory.
	contests, err := c.prepare(ctx, dir)
	if err != nil {
		return err
	}
	// What was measured is shown, also if a later run fails.
	err = c.measure(ctx, contests, stderr)
	if c.asJSON {
		err = errors.Join(err, printJSON(stdout, contests))
	} else {
		err = errors.Join(err, printContests(stdout, contests))
	}
	if c.report != "" {
		err = errors.Join(err, writeReport(c.report, contests))
	}
	return err
}

func (c *comparison) prepare(ctx context.Context, dir string) (contests []contest, err error) {
	for _, name := range c.only {
		if !slices.ContainsFunc(scenarios, func(s scenario) bool { return s.name == name }) {
			return nil, fmt.Errorf("--only: there is no scenario %q; there are %s", name, scenarioNames())
		}
	}
	l := &lineup{rlsServers: c.rlsServers, base: loadtest.Config{Binary: c.weir, Clients: c.clients, Duration: c.duration, Warmup: c.warmup}}
	if l.self, err = os.Executable(); err != nil {
		return nil, err
	}
	if l.files, err = writeFiles(dir); err != nil {
		return nil, err
	}
	if c.weir == "" {
		if l.base.Binary, err = buildWeir(ctx, dir); err != nil {
			return nil, err
		}
	}
	for _, s := range scenarios {
		if len(c.only) > 0 && !slices.Contains(c.only, s.name) {
			continue
		}
		entries, err := c.entries(s.entrants(l))
		if err != nil {
			return nil, err
		}
		contests = append(contests, contest{s.name, s.title, entries, s.columns})
	}
	return contests, nil
}

func (c *comparison) entries(entrants []entrant) (entries []*entry, err error) {
	for _, e := range entrants {
		if slices.ContainsFunc(c.without, func(prefix string) bool { return strings.HasPrefix(e.name, prefix) }) {
			continue
		}
		if strings.HasPrefix(e.name, "redis_rate") {
			if _, err := exec.LookPath(redisProgram); err != nil {
				return nil, fmt.Errorf("%w; install it, or pass --without redis_rate", err)
			}
		}
		entries = append(entries, &entry{Name: e.name, entrant: e})
	}
	if c.against != "" {
		entries = append(entries, withBinary(entries, c.against)...)
	}
	return entries, nil
}

// withBinary repeats the entries that start weir, for another build of it.
func withBinary(entries []*entry, binary string) (others []*entry) {
	for _, e := range entries {
		if e.config.Other == nil && e.config.Spawn > 0 {
			other := &entry{Name: e.Name + ", " + filepath.Base(binary), entrant: e.entrant}
			other.config.Binary = binary
			others = append(others, other)
		}
	}
	return others
}

// measure gives each entrant one run a round, on new processes and alone. Each
// round starts with another entrant, so that a drift of the machine favours none.
func (c *comparison) measure(ctx context.Context, contests []contest, progress io.Writer) error {
	for round := range c.rounds {
		for _, contest := range contests {
			for i := range contest.Entries {
				place := (i + round) % len(contest.Entries)
				e := contest.Entries[place]
				if round > 0 && e.once {
					continue
				}
				label := contest.Name + ": " + e.Name
				fmt.Fprintf(progress, "round %d of %d, %s\n", round+1, c.rounds, label)
				if err := e.measure(ctx, contest.Name, contest.Entries[:place]); err != nil {
					return fmt.Errorf("%s: %w", label, err)
				}
			}
		}
	}
	return nil
}

func (e *entry) measure(ctx context.Context, scenario string, before []*entry) error {
	if e.timesPeak > 0 {
		if len(before) == 0 {
			return errors.New("its rate goes by an entrant that was left out")
		}
		e.config.Rate = e.timesPeak * before[len(before)-1].median(rate)
	}
	harness, err := loadtest.New(e.config)
	if err != nil {
		return err
	}
	result, err := harness.Run(ctx)
	if err := cmp.Or(ctx.Err(), err); err != nil {
		return err
	}
	result.Scenario, result.Label, e.Runs = scenario, e.Name, append(e.Runs, result)
	if e.config.Other != nil || e.timesPeak > 0 {
		// The others make no such promises, nor does an overloaded node, so there is nothing to look into.
		err, result.Logs = os.RemoveAll(result.Logs), ""
	}
	if e.timesPeak > 0 && result.OverAdmitted == 0 {
		result.Broken = nil // Its refusals have a column.
	}
	return err
}
