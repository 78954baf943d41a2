package main

import (
	"encoding/json"
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"

	"github.com/tfplasma/tfplasma/go/internal/text/printable"
)

func addJSONFlag(command *cobra.Command) *bool {
	return command.Flags().Bool("json", false, "print JSON, for programs")
}

func printJSON(value any) error { return json.NewEncoder(os.Stdout).Encode(value) }

// A table aligns its rows when it is flushed.
type table struct{ *tabwriter.Writer }

func newTable(w io.Writer) table { return table{tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)} }

func (t table) row(cells ...any) {
	for _, cell := range cells[:len(cells)-1] {
		fmt.Fprint(t, cell, "\t")
	}
	fmt.Fprintln(t, cells[len(cells)-1])
}

// joinSome joins the first few items, and says how many more there are. It returns "-" if there are none.
func joinSome[T any](items []T, format func(T) string) string {
	const shown = 4
	var texts []string
	for _, item := range items[:min(len(items), shown)] {
		texts = append(texts, format(item))
	}
	switch {
	case len(items) == 0:
		return "-"
	case len(items) > shown:
		texts = append(texts, fmt.Sprintf("and %d more", len(items)-shown))
	}
	return strings.Join(texts, ", ")
}

func joinPIDs[PID int | int32](pids []PID) string {
	return joinSome(pids, func(pid PID) string { return strconv.Itoa(int(pid)) })
}

// commandOf returns the start of a process's command line, without directories.
func commandOf(pid int32) string {
	line, _ := os.ReadFile(fmt.Sprintf("/proc/%d/cmdline", pid))
	var words []string
	for word := range strings.SplitSeq(strings.TrimRight(string(line), "\x00"), "\x00") {
		words = append(words, word[strings.LastIndex(word, "/")+1:])
	}
	return shorten(printable.Text(strings.Join(words, " ")), 32)
}

func shorten(text string, width int) string {
	if runes := []rune(text); len(runes) > width {
		return string(runes[:max(width-1, 0)]) + "…"
	}
	return text
}

// age formats a duration with a single unit, such as 5s, 3m, 7h or 2d.
func age(d time.Duration) string {
	switch d = max(d, 0); {
	case d < 2*time.Minute:
		return fmt.Sprintf("%ds", d/time.Second)
	case d < 2*time.Hour:
		return fmt.Sprintf("%dm", d/time.Minute)
	case d < 48*time.Hour:
		return fmt.Sprintf("%dh", d/time.Hour)
	}
	return fmt.Sprintf("%dd", d/(24*time.Hour))
}
