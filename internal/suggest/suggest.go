// Package suggest finds the word that someone probably meant. It imports only
// the standard library.
package suggest

import "strings"

// Nearest returns the choice closest to word, if one is close enough to be a
// slip of the keyboard. Letter case is ignored.
func Nearest(word string, choices []string) (string, bool) {
	typed := []rune(strings.ToLower(word))
	best, bestDistance := "", len(typed)/3+2
	for _, choice := range choices {
		meant := []rune(strings.ToLower(choice))
		if max(len(typed)-len(meant), len(meant)-len(typed)) >= bestDistance {
			continue
		}
		// A distance of the whole length leaves nothing in common.
		if d := distance(typed, meant); d < bestDistance && d < max(len(typed), len(meant)) {
			best, bestDistance = choice, d
		}
	}
	return best, best != ""
}

// distance counts the insertions, deletions, substitutions and swaps of
// neighbours that turn a into b.
func distance(a, b []rune) int {
	twoAbove, above, row := make([]int, len(b)+1), make([]int, len(b)+1), make([]int, len(b)+1)
	for j := range row {
		row[j] = j
	}
	for i := range a {
		twoAbove, above, row = above, row, twoAbove
		row[0] = i + 1
		for j := range b {
			substitute := above[j]
			if a[i] != b[j] {
				substitute++
			}
			row[j+1] = min(substitute, above[j+1]+1, row[j]+1)
			if i > 0 && j > 0 && a[i] == b[j-1] && a[i-1] == b[j] {
				row[j+1] = min(row[j+1], twoAbove[j-1]+1)
			}
		}
	}
	return row[len(b)]
}
