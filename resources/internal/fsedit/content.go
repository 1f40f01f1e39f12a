package fsedit

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io"
	"slices"
	"strings"

	"golang.org/x/sys/unix"
)

const (
	// SmallContent is the most that is read whole, and shown as text in a diff.
	SmallContent = 256 << 10
	chunkSize    = 128 << 10
)

// Content is the bytes of a file: a [Literal], an [Entry] or a [deferred].
type Content interface {
	Open() (io.ReadCloser, error)
	// Length is what to expect before reading, and may prove wrong.
	Length() int64
	// Load returns all of the bytes, unless there are more than limit.
	Load(limit int64) (text string, whole bool, err error)
}

// deferred is content that can be read only while a change is applied. To make it
// a goal is to say that the file must be written.
type deferred interface {
	Content
	// summary stands for the bytes in a diff.
	summary() string
}

func loadFrom(c Content, limit int64) (string, bool, error) {
	from, err := c.Open()
	if err != nil {
		return "", false, err
	}
	defer func() { _ = from.Close() }() // it was only read
	head, err := io.ReadAll(io.LimitReader(from, limit+1))
	return string(head), int64(len(head)) <= limit, err
}

// Literal is content in memory.
type Literal string

func (l Literal) Open() (io.ReadCloser, error) {
	return io.NopCloser(strings.NewReader(string(l))), nil
}

func (l Literal) Length() int64 { return int64(len(l)) }

func (l Literal) Load(limit int64) (string, bool, error) {
	return string(l), l.Length() <= limit, nil
}

func (e Entry) Open() (io.ReadCloser, error) {
	h, _, err := e.reopen(unix.O_RDONLY)
	if err != nil {
		return nil, err
	}
	return h, nil
}

// Read opens a file for random access, and passes it on as it is now.
func (e Entry) Read(read func(now Entry, file *io.SectionReader) error) error {
	h, now, err := e.reopen(unix.O_RDONLY)
	if err != nil {
		return err
	}
	defer h.release()
	return read(now, io.NewSectionReader(h, 0, now.Size))
}

func (e Entry) Length() int64 { return e.Size }

// Load takes one read for an ordinary file. It reads on to the end of one whose
// size lies, as in /proc and /sys.
func (e Entry) Load(limit int64) (string, bool, error) {
	if e.Size > limit {
		return "", false, nil
	}
	h, now, err := e.reopen(unix.O_RDONLY)
	if err != nil {
		return "", false, err
	}
	defer h.release()
	room := min(now.Size, limit) + 1
	if now.Size == 0 {
		room = 4 << 10 // a kernel setting may answer only the first read
	}
	for buffer := make([]byte, 0, room); int64(len(buffer)) <= limit; buffer = slices.Grow(buffer, 1) {
		n, err := h.Read(buffer[len(buffer):cap(buffer)])
		if err != nil && err != io.EOF {
			return "", false, err
		}
		buffer = buffer[:len(buffer)+n]
		if size := int64(len(buffer)); err == io.EOF || size == now.Size && size <= limit {
			return string(buffer), true, nil
		}
	}
	return "", false, nil
}

// A Digest identifies content.
type Digest struct {
	SHA256 string
	Size   int64
}

func (d Digest) String() string { return fmt.Sprintf("%d bytes, sha256 %.12s", d.Size, d.SHA256) }

// Fingerprint stands in the state for a text that need not be read again.
func Fingerprint(text string) string {
	sum := sha256.Sum256([]byte(text))
	return hex.EncodeToString(sum[:])
}

func (j job) digest(c Content) (Digest, error) {
	if packed, ok := c.(packedFile); ok {
		return packed.Digest, nil
	}
	return j.copy(io.Discard, c)
}

// copy writes small content in one piece, as kernel settings require, and
// streams the rest.
func (j job) copy(to io.Writer, c Content) (Digest, error) {
	text, whole, err := c.Load(SmallContent)
	if err != nil {
		return Digest{}, err
	}
	if !whole {
		return j.stream(to, c)
	}
	data := []byte(text)
	_, err = to.Write(data)
	sum := sha256.Sum256(data)
	return Digest{hex.EncodeToString(sum[:]), int64(len(data))}, err
}

func (j job) stream(to io.Writer, c Content) (Digest, error) {
	j.run.Worker().Slow()
	from, err := j.open(c)
	if err != nil {
		return Digest{}, err
	}
	defer from.release()
	return digestOf(to, from)
}

func digestOf(to io.Writer, from io.Reader) (Digest, error) {
	hash := sha256.New()
	size, err := io.CopyBuffer(io.MultiWriter(to, hash), from, make([]byte, chunkSize))
	return Digest{hex.EncodeToString(hash.Sum(nil)), size}, err
}

// equal compares the bytes, and trusts neither size nor time.
func (j job) equal(have Entry, want Content) (bool, error) {
	before, haveIsSmall, err := have.Load(SmallContent)
	if err != nil {
		return false, err
	}
	after, wantIsSmall, err := want.Load(SmallContent)
	if err != nil || haveIsSmall || wantIsSmall {
		return haveIsSmall && wantIsSmall && before == after, err
	}
	j.run.Worker().Slow()
	a, err := j.open(have)
	if err != nil {
		return false, err
	}
	defer a.release()
	b, err := j.open(want)
	if err != nil {
		return false, err
	}
	defer b.release()
	return equalStreams(a, b)
}

func equalStreams(a, b io.Reader) (bool, error) {
	bufferA, bufferB := make([]byte, chunkSize), make([]byte, chunkSize)
	for {
		chunkA, err := readChunk(a, bufferA)
		if err != nil {
			return false, err
		}
		chunkB, err := readChunk(b, bufferB)
		if err != nil || !bytes.Equal(chunkA, chunkB) {
			return false, err
		}
		if len(chunkA) < chunkSize {
			return true, nil
		}
	}
}

func readChunk(from io.Reader, buffer []byte) ([]byte, error) {
	n, err := io.ReadFull(from, buffer)
	if err == io.EOF || err == io.ErrUnexpectedEOF {
		err = nil
	}
	return buffer[:n], err
}

// A reader gives up once its context has ended.
type reader struct {
	io.ReadCloser
	ctx context.Context
}

func (j job) open(c Content) (reader, error) {
	from, err := c.Open()
	return reader{from, j.ctx}, err
}

func (r reader) Read(buffer []byte) (int, error) {
	if err := context.Cause(r.ctx); err != nil {
		return 0, err
	}
	return r.ReadCloser.Read(buffer)
}

func (r reader) release() { _ = r.Close() } // it was only read
