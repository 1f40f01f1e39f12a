package engine

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
)

// noticeNewData makes a data source the source of a refresh when its outputs
// differ from those it had before, in this process or an earlier one. The first
// reading is no change.
func (r *run) noticeNewData() error {
	encoded, err := json.Marshal(r.outputs)
	if err != nil {
		return err
	}
	sum := sha256.Sum256(encoded)
	var last string
	digest := hex.EncodeToString(sum[:])
	known, err := r.Recall(&last)
	if err != nil || last == digest {
		return err
	}
	if known && !r.dry {
		// The refresh must reach the journal no later than the digest that hides it.
		if err := r.permit(); err != nil {
			return err
		}
	}
	r.newData = known
	return r.Remember(digest)
}
