// Package javatext hashes and orders text as Java does, where delayd must agree with RocketMQ's Java
// clients and brokers.
package javatext

import (
	"cmp"
	"iter"
	"slices"
	"strings"
	"unicode/utf16"
)

// Hash is Java's String.hashCode.
func Hash(text string) int32 {
	var hash int32
	for unit := range Units(text) {
		hash = 31*hash + unit
	}
	return hash
}

// Compare is Java's String.compareTo, which unlike Go's order puts the
// characters above U+FFFF before those from U+E000 to U+FFFF.
func Compare(a, b string) int {
	if a == b {
		return 0
	}
	// Strings that are not UTF-8 can differ and still have the same units.
	return cmp.Or(slices.Compare(utf16.Encode([]rune(a)), utf16.Encode([]rune(b))), strings.Compare(a, b))
}

// Units yields the text's UTF-16 code units, which are the chars of a Java string.
func Units(text string) iter.Seq[int32] {
	return func(yield func(int32) bool) {
		for _, r := range text {
			if utf16.RuneLen(r) == 2 {
				if high, low := utf16.EncodeRune(r); !yield(high) || !yield(low) {
					return
				}
			} else if !yield(r) {
				return
			}
		}
	}
}
