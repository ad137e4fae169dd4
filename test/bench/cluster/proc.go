package main

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"
)

// tick is the unit of the times in /proc.
const tick = 10 * time.Millisecond

// numbers reads the fields of a file's first line. Those that are not numbers are zero.
func numbers(path string) []int {
	data, err := os.ReadFile(path)
	check(err)
	line, _, _ := strings.Cut(string(data), "\n")
	var all []int
	for field := range strings.FieldsSeq(line) {
		n, _ := strconv.Atoi(field)
		all = append(all, n)
	}
	return all
}

// cpuTime is user plus system.
func cpuTime(pid int) time.Duration {
	stat := numbers(fmt.Sprintf("/proc/%d/stat", pid))
	return time.Duration(stat[13]+stat[14]) * tick
}

func residentMiB(pid int) int {
	return numbers(fmt.Sprintf("/proc/%d/statm", pid))[1] * os.Getpagesize() >> 20
}

func openSockets(pid int) (count int) {
	descriptors, err := filepath.Glob(fmt.Sprintf("/proc/%d/fd/*", pid))
	check(err)
	for _, path := range descriptors {
		if target, _ := os.Readlink(path); strings.HasPrefix(target, "socket:") {
			count++
		}
	}
	return count
}

type ticks struct{ idle, all int }

func machineTicks() (t ticks) {
	stat := numbers("/proc/stat")
	for _, n := range stat[1:9] {
		t.all += n
	}
	t.idle = stat[4] + stat[5]
	return t
}

func (t ticks) idleSince(before ticks) float64 {
	return float64(t.idle-before.idle) / float64(t.all-before.all)
}
