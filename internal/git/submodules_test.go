package git

import "testing"

func TestURLOfASubmodule(t *testing.T) {
	for _, test := range [][3]string{
		{"https://example.com/team/app.git", "../lib.git", "https://example.com/team/lib.git"},
		{"https://example.com/team/app/", "./lib", "https://example.com/team/app/lib"},
		{"git@example.com:team/app", "../../other/lib", "git@example.com:other/lib"},
		{"/srv/app", "../lib", "/srv/lib"},
		{"/srv/app", "https://example.com/lib", "https://example.com/lib"},
		{"https://example.com/app", "/srv/lib", ""},
		{"https://example.com/app", "file:///srv/lib", ""},
		{"https://example.com/app", "lib", ""},
		{"git@example.com:app", "../../../lib", ""},
		{"/srv/app", "ext::true", ""},
		{"/srv/app", "--upload-pack=true", ""},
	} {
		parent, _ := ParseRemote(test[0], "/") // a bad one gives a wrong address
		got, err := parent.Submodule(test[1])
		if got.Address != test[2] || (err != nil) != (test[2] == "") {
			t.Errorf("%q: got %q, %v", test, got.Address, err)
		}
	}
}
