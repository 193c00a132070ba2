// Package usagecsv writes daily usage as CSV, alike for the admin API and the command.
package usagecsv

import (
	"encoding/csv"
	"io"
	"strconv"
	"strings"
)

// Row is one client's checks on one UTC day.
type Row struct {
	ClientID string `json:"client_id"`
	Date     string `json:"date"`
	Allowed  int64  `json:"allowed"`
	Denied   int64  `json:"denied"`
}

// Writer buffers. Its caller must flush it.
type Writer struct{ csv *csv.Writer }

// NewWriter starts with the header.
func NewWriter(w io.Writer) Writer {
	out := csv.NewWriter(w)
	_ = out.Write([]string{"client_id", "date", "allowed", "denied"}) // An error comes back from Flush.
	return Writer{out}
}

// Write adds a row.
func (w Writer) Write(row Row) error {
	return w.csv.Write([]string{asText(row.ClientID), row.Date, strconv.FormatInt(row.Allowed, 10), strconv.FormatInt(row.Denied, 10)})
}

// Flush writes what is buffered.
func (w Writer) Flush() error {
	w.csv.Flush()
	return w.csv.Error()
}

// asText keeps an id from acting in a spreadsheet or a terminal. One that starts
// like a formula, or has a character that does not print, becomes an apostrophe and
// the id with Go's escapes. So does one that starts with an apostrophe, to keep ids distinct.
func asText(id string) string {
	formula := strings.IndexAny(strings.TrimSpace(id), "=+-@'") == 0
	if !formula && !strings.ContainsFunc(id, func(r rune) bool { return !strconv.IsGraphic(r) }) {
		return id
	}
	quoted := strconv.QuoteToGraphic(id)
	return "'" + strings.ReplaceAll(quoted[1:len(quoted)-1], `\"`, `"`)
}
