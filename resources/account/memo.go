package account

import "github.com/tend/tend/engine/resource"

// accountMemo is the memo of an account or a key.
type accountMemo struct {
	Existed    bool     `json:"existed"`
	Unfinished homeWork `json:"unfinished,omitzero"`
}

// rememberExistence remembers whether an account was there when tend first looked. Such
// a one is not tend's to remove, even if tend has had to make it again.
func rememberExistence(run resource.Run, existed bool) error {
	if known, err := run.State().Recall(new(accountMemo)); err != nil || known {
		return err
	}
	return run.State().Remember(accountMemo{Existed: existed})
}

func wasThereBefore(run resource.Run) (bool, error) {
	var found accountMemo
	_, err := run.State().Recall(&found)
	return found.Existed && !run.Cause().Undoing, err
}
