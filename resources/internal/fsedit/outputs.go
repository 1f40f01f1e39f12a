package fsedit

// FileOutputs are the outputs of a kind that manages one file.
type FileOutputs struct {
	SHA256 *string `tend:"sha256" doc:"The SHA-256 of the content, in hexadecimal. Null if the file is absent."`
	Size   *int64  `tend:"size" doc:"The size in bytes. Null if the file is absent."`
}

// ReportOutputs sets the outputs as they are, and as the plan will leave them.
func (p *Plan) ReportOutputs(want Goal) (err error) {
	var now FileOutputs
	if p.Root.Type == TypeFile {
		if now, err = outputsOf(p.job, p.Root); err != nil {
			return err
		}
	}
	p.run.Output(now)
	switch {
	case len(p.steps) == 0 || !p.steps[0].rewrites:
		p.Outputs = now
	case want.Type == TypeAbsent:
		p.Outputs = FileOutputs{}
	default:
		p.Outputs, err = outputsOf(p.job, want.newContent())
	}
	return err
}

func outputsOf(j job, c Content) (FileOutputs, error) {
	sum, err := j.digest(c)
	return sum.Outputs(), err
}

// Outputs returns those of a file with this content.
func (d Digest) Outputs() FileOutputs { return FileOutputs{SHA256: &d.SHA256, Size: &d.Size} }
