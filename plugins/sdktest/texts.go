package sdktest

import (
	"bytes"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// A text stands for one record. It is only letters, digits and dashes, so it
// comes through any format unescaped and can be found in whatever wraps it.
var textPattern = regexp.MustCompile(`sdktest-(\d+)-`)

// defaultLargest is within what a topic takes by default.
const defaultLargest = 512 << 10

// texts makes the records of one check, numbered from 0.
type texts []string

// add makes n more, each padded to size.
func (t *texts) add(n, size int) []string {
	for range n {
		head := fmt.Sprintf("sdktest-%d-", len(*t))
		*t = append(*t, head+strings.Repeat("x", max(size-len(head)-len("end"), 0))+"end")
	}
	return slices.Clone((*t)[len(*t)-n:])
}

// find returns the numbers of the texts in data, in order.
func (t texts) find(data []byte) (numbers []int, err error) {
	for _, match := range textPattern.FindAllSubmatchIndex(data, -1) {
		n, err := strconv.Atoi(string(data[match[2]:match[3]]))
		switch {
		case err != nil || n >= len(t):
			return nil, fmt.Errorf("%s is not of this check; give each check an empty fixture", data[match[0]:match[1]])
		case !bytes.HasPrefix(data[match[0]:], []byte(t[n])):
			return nil, fmt.Errorf("record %d, of %d bytes, was cut short or changed", n, len(t[n]))
		}
		numbers = append(numbers, n)
	}
	return numbers, nil
}

// tally compares numbers with 0 to total-1.
func tally(numbers []int, total int) (missing, repeated []int) {
	counts := make([]int, total)
	for _, n := range numbers {
		if n < total {
			counts[n]++
		}
	}
	for n, count := range counts {
		if count == 0 {
			missing = append(missing, n)
		} else if count > 1 {
			repeated = append(repeated, n)
		}
	}
	return missing, repeated
}

// name names some records in a message.
func name(numbers []int) string {
	if len(numbers) == 1 {
		return fmt.Sprintf("record %d", numbers[0])
	}
	return fmt.Sprintf("%d records, from record %d on,", len(numbers), numbers[0])
}
