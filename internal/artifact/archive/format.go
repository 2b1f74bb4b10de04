package archive

import (
	"math"
	"strings"
	"unicode/utf8"
)

// The zip format, as far as it is used: no folder entries, no extra fields, one
// fixed time. It is written here because archive/zip's bytes may change with the
// Go release, and ours name artifacts.

const (
	methodStore   = 0
	methodDeflate = 8

	flagDescriptor = 1 << 3 // the checksum and sizes follow the data
	flagUTF8       = 1 << 11

	versionNeeded = 20
	versionZip64  = 45
	madeOnUnix    = 3 << 8

	// dosDate is 1980-02-01: the format's first day would fall before its range in some time zones.
	dosDate = 2<<5 | 1
)

// placed is where and how a member's data lies in a zip.
type placed struct {
	header, data int64
	size         int64
	method       uint16
}

// streamed reports whether the member's header is written before its compressed size is known.
func (m *member) streamed() bool { return m.Size > chunkSize }

// appendCommon appends the fields that the local and the central header share.
func appendCommon(out []byte, m *member, at placed, withSizes bool) []byte {
	var flags uint16
	if m.streamed() {
		flags |= flagDescriptor
	}
	if strings.ContainsFunc(m.Name, func(r rune) bool { return r >= utf8.RuneSelf }) {
		flags |= flagUTF8
	}
	for _, field := range [...]uint16{versionNeeded, flags, at.method, 0, dosDate} {
		out = le.AppendUint16(out, field)
	}
	if withSizes {
		out = appendSizes(out, m, at)
	} else {
		out = append(out, make([]byte, 12)...)
	}
	return le.AppendUint16(le.AppendUint16(out, uint16(len(m.Name))), 0)
}

func appendSizes(out []byte, m *member, at placed) []byte {
	return le.AppendUint32(le.AppendUint32(le.AppendUint32(out, m.crc), uint32(at.size)), uint32(m.Size))
}

func appendLocalHeader(out []byte, m *member, at placed) []byte {
	return append(appendCommon(append(out, "PK\x03\x04"...), m, at, !m.streamed()), m.Name...)
}

func appendDescriptor(out []byte, m *member, at placed) []byte {
	return appendSizes(append(out, "PK\x07\x08"...), m, at)
}

func appendCentralHeader(out []byte, m *member, at placed) []byte {
	const regularFile, symbolicLink = 0o100000, 0o120000
	mode := regularFile | uint32(m.Mode.Perm())
	if m.Link != "" {
		mode = symbolicLink | uint32(m.Mode.Perm())
	}
	out = le.AppendUint16(append(out, "PK\x01\x02"...), madeOnUnix|versionNeeded)
	out = appendCommon(out, m, at, true)
	out = append(out, make([]byte, 6)...) // comment length, disk, internal attributes
	out = le.AppendUint32(le.AppendUint32(out, mode<<16), uint32(at.header))
	return append(out, m.Name...)
}

// appendEnd closes a zip whose central headers lie from start to end.
func appendEnd(out []byte, count int, start, end int64) []byte {
	if count >= math.MaxUint16 {
		out = le.AppendUint64(append(out, "PK\x06\x06"...), 44)
		out = le.AppendUint16(le.AppendUint16(out, madeOnUnix|versionZip64), versionZip64)
		for _, field := range [...]int64{0, int64(count), int64(count), end - start, start} {
			out = le.AppendUint64(out, uint64(field))
		}
		out = le.AppendUint32(append(out, "PK\x06\x07"...), 0)
		out = le.AppendUint32(le.AppendUint64(out, uint64(end)), 1)
		count = math.MaxUint16
	}
	out = le.AppendUint32(append(out, "PK\x05\x06"...), 0)
	out = le.AppendUint16(le.AppendUint16(out, uint16(count)), uint16(count))
	out = le.AppendUint32(le.AppendUint32(out, uint32(end-start)), uint32(start))
	return le.AppendUint16(out, 0)
}
