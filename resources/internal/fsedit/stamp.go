package fsedit

import "time"

// A Stamp tells whether a file has changed, without reading it. The zero value matches none.
type Stamp struct {
	filesystem, inode uint64
	size, changed     int64
}

// Stamp returns that of the file as it was found.
func (e Entry) Stamp() Stamp { return Stamp{e.filesystem, e.inode, e.Size, e.changed} }

// SettledStamp trusts no recent time: a filesystem's clock may not tick before the next write.
func (e Entry) SettledStamp() Stamp {
	const coarsestTick = 2 * time.Second
	if time.Since(time.Unix(0, e.changed)) < coarsestTick {
		return Stamp{}
	}
	return e.Stamp()
}

// Matches reports whether the entry is still the file that was stamped.
func (s Stamp) Matches(e Entry) bool { return s.changed != 0 && s == e.Stamp() }

// A DigestCache holds the digests of an archive's unpacked files between checks. Nil holds none.
type DigestCache map[string]stampedDigest

type stampedDigest struct {
	Stamp
	sha256 string
}
