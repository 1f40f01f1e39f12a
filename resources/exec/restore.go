package exec

import "encoding/json"

// Restore implements [engine.Restorer]. The values of once_per that have run stay so.
func (*exec) Restore(now, former []byte) ([]byte, error) {
	var restored, present memo
	if err := json.Unmarshal(former, &restored); err != nil {
		return nil, err
	}
	if now != nil {
		if err := json.Unmarshal(now, &present); err != nil {
			return nil, err
		}
	}
	present.Last = restored.Last
	return json.Marshal(present)
}
