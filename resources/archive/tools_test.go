package archive

import (
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/tend/tend/engine/event"
	"github.com/tend/tend/resources/internal/conformance"
	"github.com/tend/tend/resources/internal/hosttest"
)

// plainTree fits every format. text repeats at a distance that only deflate64 can span.
const plainTree = `
	mkdir -p src/app/bin src/app/empty src/app/private; cd src/app
	echo run >bin/run; chmod 755 bin/run; : >nothing; echo top >../top; echo dot >.hidden
	echo key >private/key; chmod 600 private/key; chmod 700 private; echo fixed >fixed; chmod 444 fixed
	head -c 40000 /bin/sh >part; seq 3000 | cat part - part >text; rm part
	for name in 'a b' é "$(printf 'e\314\201')" 日本語 Ελληνικά -dash 'back\slash'; do echo "$name" >"./$name"; done
	cd ../..
`

// richTree adds what only tar can hold.
const richTree = plainTree + `
	cd src/app
	ln -s bin/run link; ln -s /etc/hostname absolute; ln -s ../../up dangling; ln bin/run hard; ln -P link hardlink
	ln bin/run private/third; ln nothing void
	echo s >setuid; chmod 6777 setuid; mkdir sticky; chmod 1777 sticky
	echo latin >"$(printf 'caf\351')"; echo line >"$(printf 'two\nlines')"
	truncate -s 70000 sparse; echo middle >>sparse; truncate -s 200000 sparse
	cd ../..
`

// fifos are more than the oldest format can hold.
const fifos = "mkfifo -m 666 src/app/pipe; mkfifo -m 600 src/app/private/pipe; ln src/app/pipe src/pipe;"

const longNames = `long=src/app/$(printf %0120d 1)/$(printf %0200d 2); mkdir -p $long; echo x >$long/f; ln -s $long src/far; ln $long/f src/near;`

const (
	// untar is tar as it is for an ordinary user.
	untar = "tar -xf a --no-same-owner --no-same-permissions -C want"
	// unzip ignores the umask, and has status 1 for a warning.
	unzip = "unzip -qo a -d want || test $? = 1; chmod -R go-w want"
)

// zipWith writes a zip file by Python, with add(name, system, attributes, extra).
// Names are as given, and in one that starts with raw each @ becomes the byte 0x82.
func zipWith(calls string) string {
	return `python3 -c '
import struct, zipfile, zlib
z = zipfile.ZipFile("a", "w")
def add(name, system, attributes, extra=b""):
    info = zipfile.ZipInfo(name)
    info.create_system, info.extra = system, extra
    z.writestr(info, "" if name[-1] in "/\\" else "content")
    info.external_attr = attributes
` + calls + `
z.close()
data = open("a", "rb").read().replace(b"raw@", b"raw\x82")
open("a", "wb").write(data)'`
}

type packing struct {
	// needs lists programs. pack makes the file a, and unpack the directory want from that.
	needs, pack, unpack string
	strip               int
}

func tarPackings() map[string]packing {
	all := map[string]packing{
		"dot stripped":   {"", richTree + "tar -C src -czf a .", untar + " --strip-components=1", 1},
		"dot and one":    {"", richTree + "tar -C src -czf a .", untar + " --strip-components=2", 2},
		"odd names":      {"", plainTree + "tar -cf a src/./app//bin ./src/top", untar + " --strip-components=2", 2},
		"no directories": {"", richTree + "find src ! -type d -print0 | tar -cf a --null -T -", untar, 0},
		"contents first": {"", richTree + "find src -depth -print0 | tar -cf a --no-recursion --null -T -", untar, 0},
		"named twice":    {"", richTree + "tar -cf a src src/app", untar, 0},
		"joined by tar":  {"", richTree + "tar -cf a src; echo new >src/top; tar -cf b src/top; tar -Af a b", untar, 0},
		"joined by cat":  {"", plainTree + "tar -czf a src/app; tar -cz src/top >>a", untar, 0},
		"kinds change":   {"", richTree + "tar -cf a src; cd src/app; rm link nothing; rmdir empty; mkdir link nothing; : >empty; : >link/f; cd ../..; tar -rf a src/app/link src/app/nothing src/app/empty", untar, 0},
		"link replaced":  {"", richTree + "tar -cf a src; rm src/app/hard; echo new >src/app/hard; tar -rf a src/app/hard", untar, 0},
		"through a link": {"", plainTree + "ln -s app/bin src/bin; tar -cf a src; : >src/bin/new; tar -rf a src/bin/new", untar, 0},
		"second level":   {"", richTree + "tar -cf a -g snapshot src; echo new >src/new; tar -cf a -g snapshot src", untar, 0},
		"bsdtar fifos":   {"bsdtar", richTree + fifos + "bsdtar -cf a src", untar, 0},
		"git archive":    {"git", plainTree + gitArchive + "--format=tar.gz", untar, 0},
		"python tarfile": {"python3", richTree + longNames + fifos + "python3 -m tarfile -c a src", untar, 0},
		"7z tar":         {"7zz", plainTree + "7zz a -ttar a.tar src; mv a.tar a", untar, 0},
	}
	for _, options := range []string{"-H v7", "-H ustar", "-H oldgnu -S"} {
		all["tar "+options] = packing{"", richTree + "tar -cf a " + options + " src", untar, 0}
	}
	for _, options := range []string{
		"-H gnu", "-H posix", "-S", "-H posix -S --sparse-version=0.0", "-H posix -S --sparse-version=0.1", "-H posix -S",
		"-V label", "-V label -z", "-H posix -V label", "-G", "-g snapshot", "-H posix -g snapshot", "-b 1", "-b 2048",
		"--xattrs --acls", "--hard-dereference", "--owner=big:3000000 --mtime=@-1000", "--mode=a+rwx",
	} {
		all["tar "+options] = packing{"", richTree + longNames + fifos + "tar -cf a " + options + " src", untar, 0}
	}
	for _, options := range []string{"--format=pax", "--format=paxr -z", "--format=gnutar -j", "--format=ustar -J", "--format=v7tar", "--lzip"} {
		all["bsdtar "+options] = packing{"bsdtar lzip xz bzip2", richTree + "bsdtar -cf - " + options + " src | cat >a", untar, 0}
	}
	for _, command := range []string{
		"gzip", "bzip2", "xz", "xz --x86 --lzma2", "xz --arm --lzma2", "xz --delta --lzma2", "xz -T2 --block-size=30000", "xz -C sha256", "xz -C none",
		"zstd", "zstd --long", "pzstd", "lzip", "lzip -s 100000", "lzma", "lz4", "lz4 -l", "lz4 -BD -B4",
	} {
		program := strings.Fields(command)[0]
		all[command] = packing{program, plainTree + "tar -c src | " + command + " >a", program + " -d <a | tar -x -C want", 0}
	}
	for _, program := range []string{"gzip", "bzip2", "xz", "zstd", "lzip", "lz4"} {
		all[program+" in parts"] = packing{program, plainTree + "tar -c src | split -b 50000 --filter=" + program + " >a", program + " -d <a | tar -x -C want", 0}
	}
	all["gzip and a line end"] = packing{"", plainTree + "tar -czf a src; echo >>a", "gzip -dq <a | tar -x -C want", 0}
	return all
}

const gitArchive = "cd src; ln -s top link; git init -q; git add .; git -c user.name=t -c user.email=t@example.com commit -qm one; git archive -o ../a --prefix=p/ HEAD "

func zipPackings() map[string]packing {
	const linked = plainTree + "ln -s bin/run src/app/link;"
	all := map[string]packing{
		"zip to a pipe":     {"zip", plainTree + "zip -qr - src | cat >a", unzip, 0},
		"zip from a pipe":   {"zip", "echo text | zip -q a.zip -; mv a.zip a", unzip, 0},
		"zip and launcher":  {"zip", plainTree + "zip -qr a.zip src; echo '#!/bin/sh' | cat - a.zip >a", unzip, 0},
		"zip adjusted":      {"zip", plainTree + "zip -qr a.zip src; cat /bin/sh a.zip >b.zip; zip -qA b.zip; mv b.zip a", unzip, 0},
		"zip with comment":  {"zip", plainTree + "echo note | zip -qrz a.zip src; mv a.zip a", unzip, 0},
		"bsdtar zip":        {"bsdtar", linked + "bsdtar -cf a --format=zip src", unzip, 0},
		"jar":               {"jar", plainTree + "jar cf a.jar src; mv a.jar a", "cd want; jar xf ../a", 0}, // unzip garbles its names that are not ASCII
		"jar and unzip":     {"jar", "mkdir -p src/d; : >src/d/f; jar cf a.jar src; mv a.jar a", unzip, 0},
		"git archive zip":   {"git", plainTree + gitArchive + "--format=zip", unzip, 0},
		"python zipfile":    {"python3", plainTree + "python3 -m zipfile -c a src", unzip, 0},
		"python lzma":       {"python3 7zz", `python3 -c 'import zipfile; zipfile.ZipFile("a", "w", zipfile.ZIP_LZMA).write("/bin/sh", "sh")'`, "7zz x -owant a", 0},
		"windows":           {"python3", zipWith(`add("d\\f.txt", 0, 0x20); add("d\\e\\", 0, 0x10); add("fixed", 0, 0x21); add("m/a\\b", 0, 0); add("n/", 10, 0); add("n/f", 10, 0)`), unzip, 0},
		"unix mode for DOS": {"python3", zipWith(`add("private", 0, 0o600 << 16); add("run", 0, 0o100755 << 16); add("a\\b", 3, 0o640 << 16)`), unzip, 0},
		"unicode field":     {"python3", zipWith(`add("raw@", 0, 0, struct.pack("<HHBI", 0x7075, 9, 1, zlib.crc32(b"raw\x82")) + "яя".encode())`), unzip, 0},
		// unzip would write a name in Latin-1, which is not text on today's hosts.
		"code page 437": {"python3", zipWith(`add("raw@", 0, 0x20)`), "python3 -m zipfile -e a want", 0},
	}
	all["zip in Latin-1"] = packing{"zip", `echo x >"$(printf 'caf\351')"; zip -q a.zip caf*; mv a.zip a`, unzip, 0}
	for _, options := range []string{"-y", "-0", "-D", "-X", "-fz", "-Z bzip2"} {
		all["zip "+options] = packing{"zip", linked + "zip -qr " + options + " a.zip src; mv a.zip a", unzip, 0}
	}
	for method, unpack := range map[string]string{"Deflate": unzip, "Deflate64": unzip, "BZip2": unzip, "LZMA": "7zz x -owant a", "LZMA:eos=off": "7zz x -owant a", "XZ": "7zz x -owant a"} {
		all["7z "+method] = packing{"7zz", plainTree + "gzip </bin/sh | cat - src/app/text >src/mixed; yes | head -9999 >src/same; 7zz a -tzip -mm=" + method + " a.zip src; mv a.zip a", unpack, 0}
	}
	return all
}

func (h *host) shell(needs, script string) {
	h.Helper()
	conformance.Need(h, needs)
	command := exec.Command("/bin/sh", "-ec", "umask 022;"+script)
	command.Dir = h.Dir
	command.Env = append(os.Environ(), "LC_ALL=C.UTF-8", "GIT_CONFIG_GLOBAL=/dev/null")
	output, err := command.CombinedOutput()
	if err != nil {
		h.Fatalf("%s: %v: %s", script, err, output)
	}
}

func (h *host) needGNUTar() {
	version, _ := exec.Command("tar", "--version").Output() // no tar has no version
	if !strings.Contains(string(version), "GNU tar") {
		h.Skip("GNU tar is not installed")
	}
	conformance.Need(h, "gzip find cat chmod cp dd head ln mkdir mkfifo mv rm rmdir seq split truncate yes")
}

// below describes what a directory holds. Each later name of an inode is described by the first.
func (h *host) below(dir string) hosttest.Snapshot {
	found, firstNames := hosttest.Snapshot{}, map[uint64]string{}
	h.Must(filepath.Walk(h.Path(dir), func(path string, info fs.FileInfo, err error) error {
		if err != nil || path == h.Path(dir) {
			return err
		}
		name := strings.TrimPrefix(path, h.Path(dir)+"/")
		inode := info.Sys().(*syscall.Stat_t).Ino
		if firstNames[inode] != "" {
			found[name] = "= " + firstNames[inode]
			return nil
		}
		firstNames[inode] = name
		found[name], err = hosttest.Describe(path, info)
		if info.Mode().Type() == fs.ModeNamedPipe {
			found[name] += " FIFO"
		}
		return err
	}))
	return found
}

func TestArchiveAgreesWithTheRealTools(t *testing.T) {
	all := tarPackings()
	for name, p := range zipPackings() {
		p.needs += " unzip"
		all[name] = p
	}
	for name, p := range all {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			h := newHost(t)
			h.needGNUTar()
			h.shell(p.needs, p.pack)
			h.shell("", "mkdir want;"+p.unpack)
			h.Apply(h.Declare("archive", hosttest.Arguments{"source": "a", "path": "got", "strip_components": p.strip}))
			got, want := h.below("got"), h.below("want")
			if len(want) == 0 {
				t.Error("the real tool unpacked nothing")
			}
			either := maps.Clone(want)
			maps.Copy(either, got)
			for _, name := range slices.Sorted(maps.Keys(either)) {
				if got[name] != want[name] {
					t.Errorf("%q is %.60q, and the real tool's %.60q", name, got[name], want[name])
				}
			}
			h.Revert()
			h.shell("", "test ! -e got")
		})
	}
}

func TestArchiveAsRootKeepsModesThatShutOutTheOwner(t *testing.T) {
	h := newHost(t)
	h.NeedRoot()
	h.needGNUTar()
	h.shell("", "mkdir -p src/d want; echo x >src/d/f; chmod 0 src/d/f; chmod 555 src/d; tar -cf a src;"+untar)
	h.Apply(h.Declare("archive", hosttest.Arguments{"source": "a", "path": "got"}))
	if !maps.Equal(h.below("got"), h.below("want")) {
		t.Errorf("got %q, want %q", h.below("got"), h.below("want"))
	}
	h.Revert()
	h.shell("", "test ! -e got")
}

func TestArchiveNamesWhatItCannotRead(t *testing.T) {
	for problem, p := range map[string]packing{
		"its format is 7z":         {needs: "7zz", pack: "7zz a a.7z src; mv a.7z a"},
		"zip's method 98":          {needs: "7zz", pack: "7zz a -tzip -mm=PPMd a.zip src; mv a.zip a"},
		"is encrypted":             {needs: "zip", pack: "zip -qr -P secret a.zip src; mv a.zip a"},
		"zip file is damaged, cut": {needs: "zip", pack: "zip -qr - src | head -c 9000 >a"},
		"nor a tar file":           {needs: "zip", pack: "zip -qr inner.zip src; tar -cf a inner.zip; printf X | dd of=a conv=notrunc"},
		"one volume of several":    {pack: "tar -cM -L 60 -f first -f a -f third src"},
		"lzip: invalid checksum":   {needs: "lzip", pack: "tar -c src | lzip | head -c -20 >a; printf %020d 0 >>a"},
	} {
		t.Run(problem, func(t *testing.T) {
			h := newHost(t)
			h.needGNUTar()
			h.shell(p.needs, plainTree+p.pack)
			h.ExpectEvent(h.Try(h.Declare("archive", hosttest.Arguments{"source": "a", "path": "got"})), event.Failed, problem)
			h.shell("", "test ! -e got")
		})
	}
}

func TestArchiveThatIsCutShortIsRefused(t *testing.T) {
	for _, program := range []string{"gzip", "bzip2", "xz", "zstd", "lzip", "lzma", "lz4"} {
		t.Run(program, func(t *testing.T) {
			h := newHost(t)
			h.needGNUTar()
			h.shell(program, plainTree+"tar -c src | "+program+" >whole; head -c -3 whole >late; head -c 9000 whole >early")
			for _, source := range []string{"early", "late"} {
				h.ExpectEvent(h.Try(h.Declare("archive", hosttest.Arguments{"source": source, "path": "got"})), event.Failed, "cut short")
				h.shell("", "test ! -e got")
			}
		})
	}
}
