// Package spelling formats text for people: durations, plurals, and users' text made safe for a
// terminal. It also has the edit distance behind "did you mean".
package spelling

// Distance counts the insertions, deletions, replacements and swaps of
// neighbours that turn a into b.
func Distance(a, b string) int {
	// row[j] is the distance from a[:i] to b[:j]. Only the two rows before it are needed.
	var beforeLast, last []int
	for i := range len(a) + 1 {
		row := make([]int, len(b)+1)
		for j := range row {
			switch {
			case i == 0 || j == 0:
				row[j] = i + j
			case a[i-1] == b[j-1]:
				row[j] = last[j-1]
			case i > 1 && j > 1 && a[i-1] == b[j-2] && a[i-2] == b[j-1]:
				row[j] = 1 + min(last[j], row[j-1], beforeLast[j-2])
			default:
				row[j] = 1 + min(last[j], row[j-1], last[j-1])
			}
		}
		beforeLast, last = last, row
	}
	return last[len(b)]
}
