package main

import (
	"fmt"
	"net"
	"strings"

	"github.com/spf13/pflag"

	"github.com/weir-limiter/weir/cluster"
)

const peerPort = "7947"

type regionFlags struct{ peers []string }

func (f *regionFlags) add(flags *pflag.FlagSet, config *cluster.Config) {
	flags.StringVar(&config.Region, "region", "", "`NAME` of this node's region, which is a cluster of its own")
	flags.StringArrayVar(&f.peers, "region-peer", nil, "peer addresses of another region, as `REGION=HOST[:PORT],...`; repeatable")
}

// parse also takes several regions in one value, as an environment variable has to give them.
func (f *regionFlags) parse() (map[string][]string, error) {
	peers := map[string][]string{}
	for _, value := range f.peers {
		region := ""
		for addr := range strings.FieldsSeq(strings.NewReplacer(",", " ", ";", " ").Replace(value)) {
			if name, rest, named := strings.Cut(addr, "="); named {
				region, addr = name, rest
			}
			if region == "" || addr == "" {
				return nil, fmt.Errorf("--region-peer must look like eu=10.1.0.5,10.1.0.6:%s, not %q", peerPort, value)
			}
			if _, _, err := net.SplitHostPort(addr); err != nil {
				addr = net.JoinHostPort(strings.Trim(addr, "[]"), peerPort)
			}
			peers[region] = append(peers[region], addr)
		}
	}
	return peers, nil
}
