package document

import (
	"maps"
	"reflect"
	"slices"
	"strings"
)

// fieldSet is the fields of a struct, embedded ones included, by their JSON names.
type fieldSet map[string]field

type field struct {
	name        string
	index       []int
	refuseBlank bool
}

func (d *decoder) fieldsOf(t reflect.Type) fieldSet {
	fields, known := d.fields[t]
	if known {
		return fields
	}
	fields = fieldSet{}
	for _, f := range reflect.VisibleFields(t) {
		if name, _, _ := strings.Cut(f.Tag.Get("json"), ","); name != "" {
			fields[name] = field{name, f.Index, f.Tag.Get("blank") == "refuse"}
		}
	}
	d.fields[t] = fields
	return fields
}

// hint names the field that an unknown one probably stands for, or else all.
func (fields fieldSet) hint(unknown string) string {
	names := slices.Sorted(maps.Keys(fields))
	nearest, fewest := "", min(3, len(unknown)/2+1)
	for _, name := range names {
		if len(unknown) > 2*len(name) {
			continue
		}
		if edits := editDistance(unknown, name); edits < fewest {
			nearest, fewest = name, edits
		}
	}
	if nearest != "" {
		return "did you mean " + nearest + "?"
	}
	return "the fields here are " + strings.Join(names, ", ")
}

func editDistance(a, b string) int {
	row := make([]int, len(b)+1)
	for j := range row {
		row[j] = j
	}
	for i := range len(a) {
		diagonal := row[0]
		row[0]++
		for j := range len(b) {
			if a[i] != b[j] {
				diagonal++
			}
			diagonal, row[j+1] = row[j+1], min(diagonal, row[j]+1, row[j+1]+1)
		}
	}
	return row[len(b)]
}
