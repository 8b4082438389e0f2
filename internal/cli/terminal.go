package cli

import (
	"cmp"
	"io"
	"os"

	"golang.org/x/term"
)

// usualWidth is assumed for a terminal that does not report its width.
const usualWidth = 80

func isTerminal(file *os.File) bool { return file != nil && term.IsTerminal(int(file.Fd())) }

func writesToTerminal(w io.Writer) bool {
	file, _ := w.(*os.File)
	return isTerminal(file)
}

// canAsk reports whether a person can see a question and answer it.
func (s *session) canAsk() bool {
	file, _ := s.Stdin.(*os.File)
	return isTerminal(file) && writesToTerminal(s.Stderr)
}

// terminalWidth returns 0 unless w is a terminal that can redraw a line.
func (s *session) terminalWidth(w io.Writer) int {
	file, _ := w.(*os.File)
	if !isTerminal(file) || s.Getenv("TERM") == "dumb" {
		return 0
	}
	width, _, _ := term.GetSize(int(file.Fd()))
	return cmp.Or(max(width, 0), usualWidth)
}
