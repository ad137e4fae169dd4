package partition

// Default is the value that Hive gives the folder of nulls.
const Default = "__HIVE_DEFAULT_PARTITION__"

// appendEscaped escapes the bytes that Hive does. Every folder name has an "="
// in it and a slash is escaped, so no value can lead out of its folder.
func appendEscaped(folder, value []byte) []byte {
	const hex = "0123456789ABCDEF"
	for _, c := range value {
		if isSpecial(c) {
			folder = append(folder, '%', hex[c>>4], hex[c&15])
		} else {
			folder = append(folder, c)
		}
	}
	return folder
}

func isSpecial(c byte) bool {
	switch c {
	case '"', '#', '%', '\'', '*', '/', ':', '=', '?', '\\', '{', '[', ']', '^', 0x7F:
		return true
	default:
		return c < ' '
	}
}
