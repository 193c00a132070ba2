package jsontext

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestValidUTF8(t *testing.T) {
	for _, text := range []string{`"é"`, `"\ufffd"`, `"\ud7ff\n"`, `"\ud83d\uDE00"`, `"\\ud800"`, "{\n\"a\": \"\\ud83d\\ude00\"}"} {
		assert.True(t, ValidUTF8([]byte(text)), text)
	}
	for _, text := range []string{"\"\xff\"", `"\ud800"`, `"\uDC80"`, `"\ud83d\u0041"`, `"\\\ud800"`, `"\ud83d\ude00\ude00"`} {
		assert.False(t, ValidUTF8([]byte(text)), text)
	}
}
