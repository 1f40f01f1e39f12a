package funcs

import (
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/pem"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/zclconf/go-cty/cty"
)

func TestDocsCoverTheTable(t *testing.T) {
	var documented []string
	for _, doc := range Docs() {
		if doc.Group == "" || !strings.HasPrefix(doc.Signature, doc.Name+"(") || !strings.HasSuffix(doc.Summary, ".") {
			t.Errorf("incomplete: %+v", doc)
		}
		documented = append(documented, doc.Name)
	}
	slices.Sort(documented)
	if names := slices.Sorted(maps.Keys(Table(Env{}))); !slices.Equal(documented, names) {
		t.Errorf("documented %v\nin the table %v", documented, names)
	}
}

func TestResults(t *testing.T) {
	newWorld(t).wantValues(t, map[string]string{
		`length("héllo") + length({ a = 1 })`:       `6`,
		`lookup({ a = 1 }, "a")`:                    `1`,
		`lookup(tomap({ a = "x" }), "b", 1)`:        `"1"`,
		`element(["a", "b", "c"], -4)`:              `"c"`,
		`coalesce(null, "", 2)`:                     `"2"`,
		`index(["a", "b"], "b")`:                    `1`,
		`contains(["a", null], null)`:               `true`,
		`contains(["a"], null)`:                     `false`,
		`distinct([2, "2", 1])`:                     `tolist(["2", "1"])`,
		`flatten([[1, [2]], [], null])`:             `[1, 2, null]`,
		`one([])`:                                   `null`,
		`[alltrue([true, null]), anytrue([1 < 2])]`: `[false, true]`,
		`matchkeys([1, 2], ["a", "b"], ["b"])`:      `tolist([2])`,
		`transpose({ a = ["x"], b = ["x"] })`:       `tomap({ x = tolist(["a", "b"]) })`,
		`setproduct(["a"], [1, 2])`:                 `tolist([["a", 1], ["a", 2]])`,
		`range(5, 0, -2)`:                           `tolist([5, 3, 1])`,
		`sum(["1", 2.5])`:                           `3.5`,
		`replace("a=b", "/(.)=(.)/", "$2=$1")`:      `"b=a"`,
		`regex("(?P<k>.)=(?P<v>x)?", "a=")`:         `{ k = "a", v = tostring(null) }`,
		`regexall("\\d", "1a2")`:                    `tolist(["1", "2"])`,
		`indent(2, join("\n", split(",", "a,b")))`:  `"a\n  b"`,
		`format("%[2]s %03[1]d", 7, "a")`:           `"a 007"`,
		`base64gunzip(base64gzip("é"))`:             `"é"`,
		`textencodebase64("hé", "UTF-16LE")`:        `"aADpAA=="`,
		`jsondecode("{\"a\": [1, null]}")`:          `{ a = [1, null] }`,
		`yamldecode("a: &x [1]\nb: *x")`:            `{ a = [1], b = [1] }`,
		`md5("hello\n")`:                            `"b1946ac92492d2347c6235b4d2611184"`,
		`filemd5("hello.txt")`:                      `"b1946ac92492d2347c6235b4d2611184"`,
		`uuidv5("dns", "python.org")`:               `"886313e1-3b8a-5372-9b90-0c9aee199e5d"`,
		`cidrhost("10.0.0.0/24", -2)`:               `"10.0.0.254"`,
		`cidrsubnets("10.0.0.0/16", 8, 4)`:          `tolist(["10.0.0.0/24", "10.0.16.0/20"])`,
		`cidrcontains("10.0.0.0/16", "10.0.0.0/8")`: `false`,
		`try({}.a, [][0], "last")`:                  `"last"`,
		`[can({}.a), can(null)]`:                    `[false, true]`,
		`[strlen("é"), int(-1.5)]`:                  `[1, -1]`,
		`regexreplace("aab", "a+", "-")`:            `"-b"`,
		`setsymmetricdifference([1, 2], [2, 3])`:    `toset([1, 3])`,
		`nonsensitive(issensitive(sensitive("a")))`: `true`,
		`timecmp(timeadd("2030-01-01T00:00:00Z", "1h"), "2030-01-01T02:00:00+01:00")`: `0`,
	})
}

func TestErrorsSayWhatIsWrong(t *testing.T) {
	newWorld(t).wantErrors(t, map[string]string{
		`lookup({}, "a")`:            `no key "a"`,
		`lookup({}, "a", 1, 2)`:      "at most 3 arguments",
		`lookup({})`:                 `Missing value for "key"`,
		`length(1)`:                  "not number",
		`upper(null)`:                `"text" parameter: must not be null`,
		`keys(null)`:                 "must not be null",
		`tonumber("x")`:              `cannot convert "x" to number`,
		`cidrhost("10.0.0.1", 1)`:    `"10.0.0.1" is not a CIDR prefix`,
		`jsondecode("[\n1,\n]")`:     "line 3",
		`try({}.a, [][0])`:           `attribute named "a"`,
		`timestamp()`:                `data "clock"`,
		`plantimestamp()`:            `data "clock"`,
		`uuid()`:                     "random resource",
		`bcrypt(unknown, 10)`:        "never converge",
		`bcrypt(sensitive("a"))`:     "never converge",
		`splay(0)`:                   "at least 1",
		`base64decode("/w==")`:       "content_base64",
		`cidrsubnet("::/0", 1, -1)`:  "no room",
		`cidrsubnet("::/64", -1, 0)`: "from 0 to the 64 bits",
	})
}

func TestSplayIsStable(t *testing.T) {
	// The SHA-256 of "web1", and of "web1\x00backup\x007", modulo n.
	newWorld(t).wantValues(t, map[string]string{`splay(1)`: `0`, `splay(3600)`: `1851`, `splay(3600, "backup", 7)`: `1576`})
}

func TestDecodersTakeWindowsFiles(t *testing.T) {
	w := newWorld(t)
	for decode, clean := range map[string]string{
		"jsondecode": "{\n\"a\": 1\n}\n",
		"yamldecode": "a: |\n  x\n  y\nb: \"c\n  d\"\n",
		"csvdecode":  "a,b\n1,\"x\ny\"\n",
	} {
		w.write(t, "clean", clean)
		w.write(t, "windows", "\uFEFF"+strings.ReplaceAll(clean, "\n", "\r\n"))
		w.wantValues(t, map[string]string{decode + `(file("windows"))`: decode + `(file("clean"))`})
	}
}

func TestRSADecrypt(t *testing.T) {
	key, err := rsa.GenerateKey(rand.Reader, 1024)
	if err != nil {
		t.Fatal(err)
	}
	encrypted, err := rsa.EncryptPKCS1v15(rand.Reader, &key.PublicKey, []byte("hello")) //nolint:staticcheck // what rsadecrypt undoes
	if err != nil {
		t.Fatal(err)
	}
	pkcs8, err := x509.MarshalPKCS8PrivateKey(key)
	if err != nil {
		t.Fatal(err)
	}
	w := newWorld(t)
	w.ctx.Variables["data"] = cty.StringVal(toBase64(encrypted))
	for _, der := range [][]byte{x509.MarshalPKCS1PrivateKey(key), pkcs8} {
		w.ctx.Variables["key"] = cty.StringVal(string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: der})))
		w.wantValues(t, map[string]string{`rsadecrypt(data, sensitive(key))`: `sensitive("hello")`})
		w.wantErrors(t, map[string]string{`rsadecrypt("aGk=", sensitive(key))`: "not encrypted for this key"})
	}
}
