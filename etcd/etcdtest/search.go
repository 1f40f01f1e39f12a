package etcdtest

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"fmt"
	"io"

	clientv3 "go.etcd.io/etcd/client/v3"
)

// Lacks fails if a text is in any key or value of any revision, even compressed or in base64.
func (s *Server) Lacks(text string) error {
	forms := [][]byte{[]byte(text)}
	for skipped := range 3 { // base64 has three alignments
		rest := text[skipped:]
		forms = append(forms, base64.StdEncoding.AppendEncode(nil, []byte(rest[:len(rest)/3*3])))
	}
	client := s.Client()
	for revision, last := int64(1), int64(1); revision <= last; revision++ {
		found, err := client.Get(s.t.Context(), "", clientv3.WithPrefix(), clientv3.WithRev(revision))
		if err != nil {
			return err
		}
		last = found.Header.Revision
		for _, kv := range found.Kvs {
			for _, form := range forms {
				if bytes.Contains(kv.Key, form) || bytes.Contains(unzipped(kv.Value), form) {
					return fmt.Errorf("revision %d has %q in %q", revision, text, kv.Key)
				}
			}
		}
	}
	return nil
}

func unzipped(stored []byte) []byte {
	reader, err := gzip.NewReader(bytes.NewReader(bytes.TrimPrefix(stored, []byte("v1z "))))
	if err != nil {
		return stored
	}
	value, _ := io.ReadAll(reader) // as far as it goes
	return value
}
