package policy

import "github.com/weir-limiter/weir/algorithms"

// ParseWindow reads a window as a policy file spells it: 500ms, 30s, 7d, week or
// month. Its error completes a sentence that starts with the text.
func ParseWindow(text string) (algorithms.Window, error) { return parseWindow(text) }

// ParseAlgorithm reads an algorithm's name, in any letter case. Its error
// completes a sentence that starts with the text.
func ParseAlgorithm(text string) (algorithms.Algorithm, error) { return parseAlgorithm(text) }
