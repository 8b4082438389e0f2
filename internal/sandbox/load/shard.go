package load

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"

	"github.com/syndtr/goleveldb/leveldb/journal"
)

// A shard is a LevelDB log: blocks of chunks, each with a header of checksum, length and type.
const (
	blockBytes  = 32 << 10
	headerBytes = 7
	middleChunk = 3
	lastChunk   = 4

	// maxRecordBytes is far above an entity's 1 MiB, since a record repeats an array's name for each element.
	maxRecordBytes = 64 << 20
)

// A shardReader reads the records of one shard.
//
// The journal package checks and joins chunks, but it is made to recover what it can. It gives no offsets,
// takes a cut header for the end, skips a block's rest after a zeroed header, and joins a record that lost
// its end to the next. So the shardReader feeds it the blocks, and accounts for every byte of them.
type shardReader struct {
	file    io.Reader
	journal *journal.Reader
	record  bytes.Buffer
	err     error

	block   []byte // the block that the journal is reading
	blockAt int64
	used    int // bytes of the block that have been checked

	offset   int64 // of the current record
	end      int64 // of the last whole record
	inRecord bool
	declared int // the record's length so far, by its headers
}

func newShardReader(file io.Reader) *shardReader {
	s := &shardReader{file: file}
	// Strict mode would refuse the padding at the end of a block. Without it, the journal reports what it skips to Drop.
	s.journal = journal.NewReader(s, s, false, true)
	return s
}

// next returns a record that is valid until the next call, or io.EOF. Afterwards, offset is that of the record or the damage.
func (s *shardReader) next() ([]byte, error) {
	chunks, err := s.journal.Next()
	if errors.Is(err, io.EOF) {
		s.checkPadding()
	}
	if s.err != nil {
		return nil, s.err
	}
	if err != nil {
		return nil, err
	}
	s.offset, s.inRecord, s.declared = s.blockAt+int64(s.used), true, 0
	if s.offset-s.end >= blockBytes { // padding is always shorter than a block
		s.offset = s.end
		s.damaged("a whole block is zeros")
	}
	s.countChunk()
	s.record.Reset()
	_, err = s.record.ReadFrom(chunks)
	if err == nil && s.record.Len() != s.declared {
		s.damaged("a record lacks its end")
	}
	s.inRecord, s.end = false, s.blockAt+int64(s.used)
	if s.err != nil {
		return nil, s.err
	}
	return s.record.Bytes(), err
}

// Read gives the journal its next block.
func (s *shardReader) Read(p []byte) (int, error) {
	if !s.inRecord {
		s.checkPadding()
	}
	if s.err != nil {
		return 0, s.err
	}
	n, err := io.ReadFull(s.file, p)
	s.blockAt += int64(len(s.block))
	s.block, s.used = append(s.block[:0], p[:n]...), 0
	if s.inRecord && n >= headerBytes {
		if typ := s.countChunk(); typ != middleChunk && typ != lastChunk {
			s.damaged("a record lacks its end")
		} else if s.declared > maxRecordBytes {
			s.damaged("a record is far larger than any entity")
		}
	}
	return n, err
}

// Drop is called by the journal for each run of bytes that it skips.
func (s *shardReader) Drop(err error) {
	corrupted, ok := errors.AsType[*journal.ErrCorrupted](err)
	switch {
	case !ok:
		s.damaged(err.Error())
	case corrupted.Reason == "missing chunk part", corrupted.Reason == "chunk length overflows block" && len(s.block) < blockBytes:
		s.damaged("the file ends inside a record")
	case corrupted.Reason != "zero header" || s.inRecord: // between records, checkPadding judges a zero header
		s.damaged(corrupted.Reason)
	}
}

func (s *shardReader) countChunk() (typ byte) {
	header := s.block[s.used:][:headerBytes]
	length := int(binary.LittleEndian.Uint16(header[4:]))
	s.declared += length
	s.used = min(s.used+headerBytes+length, len(s.block))
	return header[6]
}

// checkPadding checks what follows the block's last record.
func (s *shardReader) checkPadding() {
	switch rest := s.block[s.used:]; {
	case len(rest) > 0 && len(rest) < headerBytes && len(s.block) < blockBytes:
		s.damaged("the file ends inside a header")
	case len(bytes.TrimLeft(rest, "\x00")) > 0:
		s.damaged("there is data in a block's padding")
	}
}

// damaged keeps the first fault, since the later ones follow from it.
func (s *shardReader) damaged(cause string) {
	if s.err != nil {
		return
	}
	if !s.inRecord {
		s.offset = s.blockAt + int64(s.used)
	}
	s.err = fmt.Errorf("the shard is damaged or cut short: %s; copy it from the bucket again", cause)
}
