package seal

import (
	"bytes"
	"strings"
	"testing"
)

func FuzzKey(f *testing.F) {
	f.Add("\ufeff# created: today\r\n" + NewKey().Text() + "\r\n" + NewKey().Text())
	f.Add(NewKey().Text()[:50])
	f.Fuzz(func(t *testing.T, text string) {
		key, err := ParseKey(text)
		if err != nil {
			if _, quoted, _ := strings.Cut(err.Error(), keyPrefix); quoted != "" {
				t.Fatalf("the error quotes a key: %v", err)
			}
			return
		}
		if again, err := ParseKey(key.Text()); err != nil || again.Text() != key.Text() {
			t.Fatalf("its text reads as another key: %v", err)
		}
	})
}

// FuzzSealed damages a sealed value, which must then be refused.
func FuzzSealed(f *testing.F) {
	f.Add([]byte("secret"), uint16(30), byte(1), false)
	f.Add([]byte{}, uint16(190), byte(0), true)
	key := NewKey()
	f.Fuzz(func(t *testing.T, plain []byte, offset uint16, flip byte, cut bool) {
		sealed, err := key.Seal(plain)
		if err != nil {
			t.Fatal(err)
		}
		at := int(offset) % len(sealed)
		sealed[at] ^= flip
		if cut {
			sealed = sealed[:at]
		}
		opened, err := key.Open(sealed)
		if whole := flip == 0 && !cut; whole != (err == nil) || whole && !bytes.Equal(opened, plain) {
			t.Fatalf("it opens as %q: %v", opened, err)
		}
	})
}
