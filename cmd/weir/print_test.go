package main

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestSpacesAroundAClientIDShow(t *testing.T) {
	for id, want := range map[string]string{"a b": "a b", "acme ": `"acme "`, " ": `" "`, "\u00a0a": `"\u00a0a"`, "a\x1bb": `a\x1bb`} {
		assert.Equal(t, want, printableID(id))
	}
}
