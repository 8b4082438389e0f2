package admin

import (
	"fmt"
	"slices"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/kindsync/kindsync/internal/bqsync/table"
)

// Charts are drawn in a box of 100 by 24, with the newest run at the right. The templates' viewBox agrees.
const (
	chartWidth, chartHeight = 100, 24
	barPitch                = 5
	shortestBar             = 1.5 // so that a run which did nothing can still be seen
)

// A chart has one bar for each of a table's recent runs.
type chart struct {
	Name, Highest string
	Bars          []bar
}

type bar struct {
	Run       table.Summary
	X         int
	Y, Height float64
	Value     string
}

// barsOf returns the bars, oldest first, and the value of the tallest.
func barsOf(recent []table.Summary, measure func(table.Summary) float64) (bars []bar, highest float64) {
	for _, run := range recent {
		highest = max(highest, measure(run))
	}
	for i, run := range slices.Backward(recent) {
		height := shortestBar
		if highest > 0 {
			height = max(height, chartHeight*measure(run)/highest)
		}
		bars = append(bars, bar{Run: run, X: chartWidth - barPitch*(i+1), Y: chartHeight - height, Height: height})
	}
	return bars, highest
}

func timeTaken(run table.Summary) float64 { return float64(run.Duration) }

func historyCharts(recent []table.Summary) []chart {
	draw := func(name string, measure func(table.Summary) float64, format func(float64) string) chart {
		bars, highest := barsOf(recent, measure)
		for i := range bars {
			bars[i].Value = format(measure(bars[i].Run))
		}
		return chart{Name: name, Highest: format(highest), Bars: bars}
	}
	return []chart{
		draw("Time taken", timeTaken, func(v float64) string { return duration(time.Duration(v)) }),
		draw("Rows changed", func(run table.Summary) float64 { return float64(run.RowsChanged) }, humanize.Commaf),
		draw("Cost", func(run table.Summary) float64 { return run.Dollars }, dollars),
	}
}

// sparkline draws how long runs took as one SVG path for each outcome, which keeps a long overview small.
func sparkline(recent []table.Summary) map[string]string {
	paths := map[string]string{}
	bars, _ := barsOf(recent, timeTaken)
	for _, b := range bars {
		paths[b.Run.State] += fmt.Sprintf("M%d %dV%d", b.X+barPitch/2, chartHeight, int(b.Y))
	}
	return paths
}
