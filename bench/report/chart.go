package main

import (
	"fmt"
	"html"
	"slices"
	"strings"

	"github.com/delayd/delayd/bench/internal/results"
)

// A panel has a bar for each system that a part measured.
type panel struct {
	heading, unit, part string
	metric              results.Metric
}

// panels are drawn two to a row.
var panels = [][2]panel{
	{
		{"Drain of a burst", "messages a second; more is better", "drain", results.DrainRate},
		{"Lateness at 1,000 a second", "99th percentile, ms; less is better", "lateness", results.TailLateness},
	}, {
		{"Submits from 64 callers", "messages a second; more is better", "calls", results.SubmitRate},
		{"Redis memory", "bytes a waiting message; less is better", "batches", results.WaitingBytes},
	}, {
		{"A burst into RocketMQ", "messages a second; more is better", "rocketmq", results.DrainRate},
		{"Lateness at a RocketMQ consumer", "99th percentile, ms; less is better", "rocketmq", results.TailLateness},
	},
}

// Lengths are in pixels.
const (
	margin, panelWidth        = 20, 450
	headingHeight, rowHeight  = 44, 24
	nameWidth, barWidth       = 128, 200
	barHeight, labelClearance = 14, 6
)

// The chart has a background of its own, so it can be read where the page's theme isn't the system's.
const style = `svg { font: 13px system-ui, sans-serif }
.paper { fill: #fff } text { fill: #1f2328 } .note { fill: #59636e; font-size: 12px } .heading { font-size: 15px; font-weight: 600 }
.ours { fill: #2f81f7 } .peer { fill: #a5adb7 } .floor { fill: none; stroke: #818b98 } .range { stroke: #1f2328 }
@media (prefers-color-scheme: dark) {
.paper { fill: #0d1117 } text { fill: #e6edf3 } .note { fill: #9198a1 } .peer { fill: #59636e } .range { stroke: #e6edf3 }
}`

func (r report) chart() string {
	var body strings.Builder
	top := margin
	for _, pair := range panels {
		rows := 0
		for column, p := range pair {
			fmt.Fprintf(&body, `<g transform="translate(%d %d)">`+"\n", margin+column*panelWidth, top)
			rows = max(rows, r.draw(&body, p))
			body.WriteString("</g>\n")
		}
		if rows > 0 {
			top += headingHeight + rows*rowHeight + margin
		}
	}
	return fmt.Sprintf(`<svg xmlns="http://www.w3.org/2000/svg" width="%d" height="%d" viewBox="0 0 %[1]d %[2]d" role="img">
<title>delayd beside other delay queues</title>
<style>
%s
</style>
<rect class="paper" width="100%%" height="100%%" rx="6"/>
%s<text class="note" x="%d" y="%d">A bar is the median round, and its line the range. A broken bar is off the scale. The floor is bare Redis commands, with no safety.</text>
</svg>
`, 2*(margin+panelWidth), top+margin+labelClearance, style, body.String(), margin, top+labelClearance)
}

// draw returns how many bars the panel has.
func (r report) draw(svg *strings.Builder, p panel) int {
	shown := slices.DeleteFunc(slices.Clone(systems), func(name string) bool { return len(r.series(p.part, name, p.metric).Rounds) == 0 })
	if len(shown) == 0 {
		return 0
	}
	// One bar that dwarfs delayd's would flatten all the others.
	const dwarfs = 60
	scale := 0.0
	for _, name := range shown {
		if s := r.series(p.part, name, p.metric); s.Median() <= dwarfs*r.series(p.part, shown[0], p.metric).Median() {
			scale = max(scale, s.Max())
		}
	}
	x := func(value float64) float64 { return nameWidth + barWidth*min(max(value, 0)/scale, 1) }

	fmt.Fprintf(svg, `<text class="heading" y="14">%s</text><text class="note" y="32">%s</text>`+"\n", p.heading, p.unit)
	for row, name := range shown {
		s, middle := r.series(p.part, name, p.metric), headingHeight+row*rowHeight+rowHeight/2
		class, label := "peer", results.Format(s.Median())
		if strings.HasPrefix(name, "delayd") {
			class = "ours"
		} else if name == "floor" {
			class = name
		}
		if early := r.series(p.part, name, results.Early).Median(); p.metric == results.TailLateness && early > 0 {
			label += " (" + results.Format(early) + "% early)"
		}
		fmt.Fprintf(svg, `<text y="%d" dy="4">%s</text>`, middle, html.EscapeString(title(name)))
		fmt.Fprintf(svg, `<rect class="%s" x="%d" y="%d" width="%.1f" height="%d"/>`, class, nameWidth, middle-barHeight/2, max(x(s.Median())-nameWidth, 1), barHeight)
		if s.Median() > scale {
			fmt.Fprintf(svg, `<path class="paper" d="M%d %d l6 -18 h5 l-6 18 z"/>`, nameWidth+barWidth-30, middle+9)
		} else {
			fmt.Fprintf(svg, `<path class="range" d="M%.1f %d H%.1f"/>`, x(s.Min()), middle, x(s.Max()))
		}
		fmt.Fprintf(svg, `<text x="%.1f" y="%d" dy="4">%s</text>`+"\n", x(s.Max())+labelClearance, middle, label)
	}
	return len(shown)
}
