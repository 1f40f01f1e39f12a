package file

import (
	"fmt"
	"strconv"

	"github.com/zclconf/go-cty/cty"
)

// mode is the permission, setuid, setgid and sticky bits, written in octal.
type mode uint16

const (
	allModeBits    = 0o7777
	permissionBits = 0o777
	otherBits      = 0o007
	setIDBits      = 0o6000

	newFileMode      = 0o644
	newSecretMode    = 0o600
	newDirectoryMode = 0o755
)

func (*mode) Syntax() string { return "mode" }

func (m *mode) DecodeValue(v cty.Value) error {
	switch v.Type() {
	case cty.String:
		return m.UnmarshalText([]byte(v.AsString()))
	case cty.Number:
		meant := mode(newFileMode)
		_ = meant.UnmarshalText(v.AsBigFloat().Append(nil, 'g', 8)) // what is not octal leaves the example
		return fmt.Errorf("a number would be read as decimal, so write the mode in quotes: %q", meant)
	}
	return fmt.Errorf(`a mode is a string such as "0644", not %s`, v.Type().FriendlyName())
}

func (m mode) String() string { return string(m.digits()) }

func (m mode) MarshalText() ([]byte, error) { return m.digits(), nil }

func (m mode) digits() []byte {
	return []byte{'0' + byte(m>>9&7), '0' + byte(m>>6&7), '0' + byte(m>>3&7), '0' + byte(m&7)}
}

func (m *mode) UnmarshalText(text []byte) error {
	bits, err := strconv.ParseUint(string(text), 8, 16)
	if err != nil || bits > allModeBits || len(text) < 3 {
		return fmt.Errorf(`%q is not a mode: write three or four octal digits, such as "0644"`, text)
	}
	*m = mode(bits)
	return nil
}
