package content

import (
	"bytes"
	"encoding/binary"
	"strings"
)

// Pickles of protocol 0 and 1 have no header, and many letters are their opcodes,
// so only stepping through the opcodes tells them from text.

// The opcodes of protocols 0 and 1, by what follows them.
const (
	bareOpcodes   = "(012NQRabd}el]ost)u"
	numberLines   = "FILgp"
	buildOpcodes  = "Rabdelostu"
	firstOpcodes  = "(}])cSVUTX"
	stopOpcode    = '.'
	headerOpcode  = 0x80
	newestVersion = 5
)

func isPickle(b []byte) bool {
	// As Latin-1 text, the header's first byte takes two.
	if rest := bytes.TrimPrefix(b, []byte{0xc2}); len(rest) > 2 && rest[0] == headerOpcode {
		return 2 <= rest[1] && rest[1] <= newestVersion && followsHeader(rest[2:])
	}
	if len(b) == 0 || strings.IndexByte(firstOpcodes, b[0]) < 0 {
		return false
	}
	// A pickler gives its first object the memo index 0 or 1, which identifies a pickle. If an
	// optimizer has removed that opcode, the whole value has to parse as a pickle.
	const opcodesTried = 1 << 20
	var last byte
	isContainer := strings.IndexByte("SVUTX", b[0]) < 0
	hasText, holdsJSON := false, false
	for range opcodesTried {
		if len(b) == 0 {
			return false
		}
		opcode := b[0]
		if opcode == stopOpcode {
			return len(bytes.Trim(b[1:], "\x00\r\n")) == 0 && hasText && (holdsJSON || isContainer && strings.IndexByte(buildOpcodes, last) >= 0)
		}
		argument, rest, ok := cutArgument(opcode, b[1:])
		switch {
		case !ok:
			return false
		case opcode == 'p' && (string(argument) == "0" || string(argument) == "1"), opcode == 'q' && argument[0] <= 1:
			return true
		case strings.IndexByte("SVUTX", opcode) >= 0:
			hasText, holdsJSON = true, bytes.HasPrefix(argument, []byte("{")) || bytes.HasPrefix(argument, []byte("["))
		}
		last, b = opcode, rest
	}
	return true
}

// followsHeader looks for a second sign of a pickle: its stop opcode, its first frame or its first memo
// index. The header alone is not enough, since one random blob in 16,000 begins with it.
func followsHeader(b []byte) bool {
	const frameOpcode, frameSize, examined = 0x95, 9, 300
	start := b[:min(len(b), examined)]
	return bytes.HasSuffix(bytes.TrimRight(b, "\x00\r\n"), []byte{stopOpcode}) ||
		len(b) > frameSize && b[0] == frameOpcode && binary.LittleEndian.Uint64(b[1:]) < 1<<32 ||
		bytes.Contains(start, []byte("q\x00")) || bytes.Contains(start, []byte("q\x01"))
}

func cutArgument(opcode byte, b []byte) (argument, rest []byte, ok bool) {
	var size int
	switch opcode {
	case 'S':
		if len(b) == 0 || b[0] != '\'' && b[0] != '"' {
			return nil, nil, false
		}
		return bytes.Cut(b[1:], []byte("\n"))
	case 'V':
		return bytes.Cut(b, []byte("\n"))
	case 'c', 'i':
		if rest, ok = cutName(b); ok {
			rest, ok = cutName(rest)
		}
		return nil, rest, ok
	case 'K', 'q', 'h':
		size = 1
	case 'M':
		size = 2
	case 'J', 'r', 'j':
		size = 4
	case 'G':
		size = 8
	case 'U':
		if len(b) == 0 {
			return nil, nil, false
		}
		size, b = int(b[0]), b[1:]
	case 'T', 'X':
		if len(b) < 4 || b[3] != 0 {
			return nil, nil, false
		}
		size, b = int(binary.LittleEndian.Uint32(b)), b[4:]
	default:
		if strings.IndexByte(numberLines, opcode) < 0 {
			return nil, b, strings.IndexByte(bareOpcodes, opcode) >= 0
		}
		argument, rest, ok = bytes.Cut(b, []byte("\n"))
		return argument, rest, ok && len(bytes.Trim(argument, "0123456789+-.Leinfa")) == 0
	}
	if size > len(b) {
		return nil, nil, false
	}
	return b[:size], b[size:], true
}

// cutName steps over a line that names a module or a class.
func cutName(b []byte) (rest []byte, ok bool) {
	for i, c := range b {
		if letter := c | 0x20; (letter < 'a' || letter > 'z') && (c < '0' || c > '9') && c != '_' && c != '.' {
			return b[i+1:], c == '\n' && i > 0
		}
	}
	return nil, false
}
