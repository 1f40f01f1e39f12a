package funcs

import (
	"crypto/md5"
	"crypto/rsa"
	"crypto/sha1"
	"crypto/sha256"
	"crypto/sha512"
	"crypto/x509"
	"encoding/hex"
	"encoding/pem"
	"fmt"
	"hash"
	"strings"

	"github.com/zclconf/go-cty/cty"
)

// A digest is offered twice: for a string, and as file<name> for a file.
type digest struct {
	name, description string
	new               func() hash.Hash
	encode            func([]byte) string
}

var digests = []digest{
	{"base64sha256", "SHA-256, in Base64", sha256.New, toBase64},
	{"base64sha512", "SHA-512, in Base64", sha512.New, toBase64},
	{"md5", "MD5, in hexadecimal", md5.New, hex.EncodeToString},
	{"sha1", "SHA-1, in hexadecimal", sha1.New, hex.EncodeToString},
	{"sha256", "SHA-256, in hexadecimal", sha256.New, hex.EncodeToString},
	{"sha512", "SHA-512, in hexadecimal", sha512.New, hex.EncodeToString},
}

func (d digest) of(data []byte) string {
	h := d.new()
	h.Write(data)
	return d.encode(h.Sum(nil))
}

func hashEntries() []entry {
	entries := []entry{
		{"rsadecrypt(base64, private_key)", "The text that was encrypted, with PKCS #1 v1.5, for an RSA key in PEM form.", strict(cty.String, rsaDecrypt, cty.String)},
		{"uuidv5(namespace, name)", `The UUID of a name within "dns", "url", "oid", "x500" or another UUID.`, strict(cty.String, uuidV5, cty.String)},
	}
	for _, d := range digests {
		sum := func(s string) (string, error) { return d.of([]byte(s)), nil }
		entries = append(entries, entry{d.name + "(text)", "The text's " + d.description + ".", text(sum)})
	}
	return entries
}

func uuidV5(args []cty.Value) (cty.Value, error) {
	namespace, ok := uuidNamespace(args[0].AsString())
	if !ok {
		return cty.NilVal, argError{0, safef(`must be "dns", "url", "oid", "x500" or a UUID`)}
	}
	id := sha1.Sum(append(namespace, args[1].AsString()...))
	id[6] = id[6]&0x0f | 0x50 // version
	id[8] = id[8]&0x3f | 0x80 // variant
	return cty.StringVal(fmt.Sprintf("%x-%x-%x-%x-%x", id[:4], id[4:6], id[6:8], id[8:10], id[10:16])), nil
}

func uuidNamespace(name string) (id []byte, ok bool) {
	if digit, standard := map[string]string{"dns": "0", "url": "1", "oid": "2", "x500": "4"}[name]; standard {
		name = "6ba7b81" + digit + "-9dad-11d1-80b4-00c04fd430c8"
	}
	name = strings.Trim(strings.TrimPrefix(strings.ToLower(name), "urn:uuid:"), "{}")
	id, err := hex.DecodeString(strings.ReplaceAll(name, "-", ""))
	return id, err == nil && len(id) == 16
}

func rsaDecrypt(args []cty.Value) (cty.Value, error) {
	encrypted, err := fromBase64(args[0].AsString())
	if err != nil {
		return cty.NilVal, argError{0, err}
	}
	key := rsaKey(args[1].AsString())
	if key == nil {
		return cty.NilVal, argError{1, safef("must be an unencrypted RSA key in PKCS #1 or PKCS #8 PEM form; ssh-keygen -p -m PEM converts OpenSSH's")}
	}
	plain, err := rsa.DecryptPKCS1v15(nil, key, encrypted) //nolint:staticcheck // the padding is fixed by what users have encrypted
	if err != nil {
		return cty.NilVal, safef("the data was not encrypted for this key")
	}
	return stringResult(decodedText(plain, nil))
}

func rsaKey(text string) *rsa.PrivateKey {
	block, _ := pem.Decode([]byte(text))
	if block == nil {
		return nil
	}
	if key, err := x509.ParsePKCS1PrivateKey(block.Bytes); err == nil {
		return key
	}
	parsed, _ := x509.ParsePKCS8PrivateKey(block.Bytes)
	key, _ := parsed.(*rsa.PrivateKey)
	return key
}
