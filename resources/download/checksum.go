package download

import (
	"crypto/sha1"
	"crypto/sha512"
	"encoding/hex"
	"errors"
	"fmt"
	"hash"
	"io"
	"strings"

	"github.com/tend/tend/resources/internal/fsedit"
)

// A checksum is what content must hash to. The zero value accepts any.
type checksum struct{ algorithm, digits string }

var errChecksum = errors.New("wrong checksum")

func parseChecksum(text string) (checksum, error) {
	if text == "" {
		return checksum{}, nil
	}
	algorithms := map[int]string{40: "sha1", 64: "sha256", 128: "sha512"}
	named, digits, isNamed := strings.Cut(strings.ToLower(strings.TrimSpace(text)), ":")
	if !isNamed {
		digits = named
	}
	c := checksum{algorithms[len(digits)], digits}
	if _, err := hex.DecodeString(digits); err != nil || c.algorithm == "" || isNamed && named != c.algorithm {
		return c, errors.New(`write "sha256:" and 64 hexadecimal digits, "sha512:" and 128, or "sha1:" and 40`)
	}
	return c, nil
}

func (c checksum) isSet() bool { return c.algorithm != "" }

// newHash returns what the content must also be written to. Every copy works out
// its SHA-256 anyway.
func (c checksum) newHash() io.Writer {
	switch c.algorithm {
	case "sha1":
		return sha1.New()
	case "sha512":
		return sha512.New()
	}
	return io.Discard
}

func (c checksum) confirm(fed io.Writer, sum fsedit.Digest) error {
	found := sum.SHA256
	if other, ok := fed.(hash.Hash); ok {
		found = hex.EncodeToString(other.Sum(nil))
	}
	if c.isSet() && found != c.digits {
		return fmt.Errorf("%w: the %d bytes received have %s:%s, and not %s:%s", errChecksum, sum.Size, c.algorithm, found, c.algorithm, c.digits)
	}
	return nil
}
