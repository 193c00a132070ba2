package document

import (
	"bytes"
	"encoding/json"
	"fmt"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"
)

// parseJSON builds the tree of valid JSON. The YAML parser would refuse some of
// it, such as the surrogate pairs that many encoders write for an emoji.
func parseJSON(text []byte) (*yaml.Node, *syntaxError) {
	if !utf8.Valid(text) { // the decoder would silently replace such bytes
		return nil, &syntaxError{0, "not valid UTF-8 (save the file as UTF-8)"}
	}
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber()
	top := &yaml.Node{}
	open := []*yaml.Node{top}
	line, counted := 1, int64(0)
	for len(open) > 1 || len(top.Content) == 0 {
		token, err := decoder.Token()
		if err != nil {
			return nil, &syntaxError{line, "not valid JSON: " + err.Error()}
		}
		line += bytes.Count(text[counted:decoder.InputOffset()], []byte("\n"))
		counted = decoder.InputOffset()

		parent, node := open[len(open)-1], &yaml.Node{Kind: yaml.ScalarNode, Line: line}
		switch token {
		case json.Delim('}'), json.Delim(']'):
			open = open[:len(open)-1]
			continue
		case json.Delim('{'):
			node.Kind, open = yaml.MappingNode, append(open, node)
		case json.Delim('['):
			node.Kind, open = yaml.SequenceNode, append(open, node)
		case nil:
			node.Tag = "!!null"
		default:
			node.Value = fmt.Sprint(token)
		}
		parent.Content = append(parent.Content, node)
	}
	if isNull(top.Content[0]) {
		return nil, &syntaxError{1, "the file is empty"}
	}
	return top.Content[0], nil
}
