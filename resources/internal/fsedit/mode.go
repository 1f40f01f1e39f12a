package fsedit

import (
	"fmt"
	"strconv"

	"github.com/zclconf/go-cty/cty"
)

// Mode is the permission, setuid, setgid and sticky bits, written in octal.
type Mode uint16

const (
	allModeBits    = 0o7777
	permissionBits = 0o777
	otherBits      = 0o007
	setIDBits      = 0o6000

	newFileMode      = 0o644
	newSecretMode    = 0o600
	newDirectoryMode = 0o755
)

func (*Mode) Syntax() string { return "mode" }

func (m *Mode) DecodeValue(v cty.Value) error {
	switch v.Type() {
	case cty.String:
		return m.UnmarshalText([]byte(v.AsString()))
	case cty.Number:
		meant := Mode(newFileMode)
		_ = meant.UnmarshalText(v.AsBigFloat().Append(nil, 'g', 8)) // what is not octal leaves the example
		return fmt.Errorf("a number would be read as decimal, so write the mode in quotes: %q", meant)
	}
	return fmt.Errorf(`a mode is a string such as "0644", not %s`, v.Type().FriendlyName())
}

func (m Mode) String() string { return string(m.digits()) }

func (m Mode) MarshalText() ([]byte, error) { return m.digits(), nil }

func (m Mode) digits() []byte {
	return []byte{'0' + byte(m>>9&7), '0' + byte(m>>6&7), '0' + byte(m>>3&7), '0' + byte(m&7)}
}

func (m *Mode) UnmarshalText(text []byte) error {
	bits, err := strconv.ParseUint(string(text), 8, 16)
	if err != nil || bits > allModeBits || len(text) < 3 {
		return fmt.Errorf(`%q is not a mode: write three or four octal digits, such as "0644"`, text)
	}
	*m = Mode(bits)
	return nil
}

// Searchable lets whoever may read a directory search it.
func (m Mode) Searchable() Mode { return m | (m&0o444)>>2 }
