package main

import (
	"errors"
	"io"
	"os"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/spf13/pflag"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.yaml.in/yaml/v3"

	"github.com/weir-limiter/weir/policy"
)

// These tests hold the deployment files against the commands that they run.

func projectFile(t *testing.T, path string) string {
	t.Helper()
	content, err := os.ReadFile("../../" + path)
	require.NoError(t, err)
	return string(content)
}

func parsedFlags(t *testing.T, args ...string) *pflag.FlagSet {
	t.Helper()
	cmd, rest, err := newRootCommand().Find(args)
	require.NoError(t, err)
	require.NoError(t, cmd.ParseFlags(rest))
	require.NoError(t, cmd.ValidateArgs(cmd.Flags().Args()))
	return cmd.Flags()
}

func assertTimeToLeave(t *testing.T, serve *pflag.FlagSet, grace time.Duration) {
	t.Helper()
	leave, err := serve.GetDuration("leave-timeout")
	require.NoError(t, err)
	assert.Greater(t, grace, leave+10*time.Second)
}

func TestDeploymentFilesSetOnlyVariablesThatServeReads(t *testing.T) {
	serve := parsedFlags(t, "serve")
	for _, path := range []string{"Dockerfile", ".ci/deb/weir.env", ".ci/deb/weir.service", "examples/kubernetes/weir.yaml"} {
		variables := regexp.MustCompile(`WEIR_([A-Z_]+)`).FindAllStringSubmatch(projectFile(t, path), -1)
		require.NotEmpty(t, variables, path)
		for _, variable := range variables {
			assert.NotNil(t, serve.Lookup(strings.ToLower(strings.ReplaceAll(variable[1], "_", "-"))), "%s in %s", variable[0], path)
		}
	}
}

func TestTheSystemdUnitLeavesTimeToHandOver(t *testing.T) {
	grace, err := time.ParseDuration(regexp.MustCompile(`TimeoutStopSec=(.*)`).FindStringSubmatch(projectFile(t, ".ci/deb/weir.service"))[1])
	require.NoError(t, err)
	assertTimeToLeave(t, parsedFlags(t, "serve"), grace)
}

func TestTheComposeFile(t *testing.T) {
	var compose struct {
		Services map[string]struct {
			Command     []string
			Healthcheck struct{ Test []string }
			Grace       time.Duration `yaml:"stop_grace_period"`
		}
	}
	require.NoError(t, yaml.Unmarshal([]byte(projectFile(t, "examples/compose/compose.yaml")), &compose))
	require.Len(t, compose.Services, 3)
	for name, service := range compose.Services {
		serve := parsedFlags(t, service.Command...)
		assert.Contains(t, serve.Lookup("join").Value.String(), name)
		assert.True(t, serve.Changed("cluster-key-file"))
		assertTimeToLeave(t, serve, service.Grace)
		parsedFlags(t, service.Healthcheck.Test[2:]...)
	}
}

type kubernetesObject struct {
	Kind     string
	Metadata struct{ Name string }
	Data     map[string]string
	Spec     struct {
		PublishesUnready bool `yaml:"publishNotReadyAddresses"`
		Template         struct {
			Spec struct {
				Grace      int `yaml:"terminationGracePeriodSeconds"`
				Containers []struct {
					Args  []string
					Ports []struct {
						Name   string
						Number int `yaml:"containerPort"`
					}
				}
			}
		}
	}
}

func TestTheKubernetesManifests(t *testing.T) {
	objects := map[string]kubernetesObject{}
	for decoder := yaml.NewDecoder(strings.NewReader(projectFile(t, "examples/kubernetes/weir.yaml"))); ; {
		var object kubernetesObject
		err := decoder.Decode(&object)
		if errors.Is(err, io.EOF) {
			break
		}
		require.NoError(t, err)
		objects[object.Kind+"/"+object.Metadata.Name] = object
	}
	_, err := policy.Parse("policies.yaml", []byte(objects["ConfigMap/weir"].Data["policies.yaml"]))
	require.NoError(t, err)

	pod := objects["StatefulSet/weir"].Spec.Template.Spec
	require.Len(t, pod.Containers, 1)
	serve := parsedFlags(t, pod.Containers[0].Args...)
	assert.True(t, serve.Changed("cluster-key-file"))
	assertTimeToLeave(t, serve, time.Duration(pod.Grace)*time.Second)
	seeds, err := serve.GetStringSlice("join")
	require.NoError(t, err)
	assert.True(t, objects["Service/"+seeds[0]].Spec.PublishesUnready)
	require.NotEmpty(t, pod.Containers[0].Ports)
	for _, port := range pod.Containers[0].Ports {
		assert.Equal(t, ":"+strconv.Itoa(port.Number), serve.Lookup(port.Name).Value.String())
	}
}
