package sources

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"boxbuild/internal/files"
)

func TestCondaSettingsNameTheMirror(t *testing.T) {
	const alias = "channel_alias: https://alias.example/\n"
	for want, c := range map[string]struct{ files, env table }{
		"":                                      {table{"home/.condarc": "channels: [conda-forge, 'https://x.example/other']\nssl_verify: false\nchannel_alias:\n"}, nil},
		"https://alias.example/conda-forge":     {table{"etc/conda/.condarc": "\ufeff# ours\r\nchannel_alias: https://alias.example\r\n"}, nil},
		"https://user.example/conda-forge":      {table{"etc/conda/condarc.d/a.yaml": alias, "home/.condarc": "channel_alias: https://user.example"}, nil},
		"https://variable.example/conda-forge":  {table{"home/.condarc": alias}, table{"CONDA_CHANNEL_ALIAS": "https://variable.example"}},
		"https://custom.example/c/conda-forge":  {table{"home/.condarc": alias + "custom_channels:\n  conda-forge: https://custom.example/c"}, nil},
		"https://mamba.example/cf":              {table{"home/.mambarc": "mirrored_channels:\n  conda-forge: ['https://mamba.example/cf/']"}, nil},
		"https://x.example/conda-forge-remote":  {nil, table{"CONDA_CHANNELS": "defaults,https://x.example/conda-forge-remote"}},
		"https://me:pw@x.example/conda-forge":   {table{"rc": "channels:\n- https://me:${TOKEN}@x.example/conda-forge"}, table{"CONDARC": "$ROOT/rc", "TOKEN": "pw"}},
		"https://me:p%2Fw@netrc.example/mirror": {table{"home/.netrc": "machine netrc.example login me password p/w"}, table{CondaSetting: "https://netrc.example/mirror"}},
		"https://ours.example":                  {table{"home/.condarc": "[broken"}, table{CondaSetting: "https://ours.example/"}},
	} {
		mirror, err := found(t, c.files, c.env).Conda()
		require.NoError(t, err, want)
		assert.Equal(t, want, mirror.URL)
		assert.Empty(t, mirror.CAFile, want)
	}

	s := found(t, table{"home/.condarc": "ssl_verify: ~/ca.pem", "home/ca.pem": ""}, nil)
	require.Len(t, s.WebOptions().CAFiles, 1)
	assert.FileExists(t, s.WebOptions().CAFiles[0])
}

func TestBadCondaSettingsStopOnlyConda(t *testing.T) {
	for _, content := range []string{"channels: https://me:s3cret@x.example", "channel_alias: ftp://me:s3cret@x.example"} {
		_, err := found(t, table{"home/.condarc": content}, nil).Conda()
		require.ErrorContains(t, err, ".condarc")
		assert.NotContains(t, err.Error(), "s3cret")
	}
}

func TestACondarcOfTooManyKeysIsRefused(t *testing.T) {
	_, err := found(t, table{"home/.condarc": "custom_channels:\n" + strings.Repeat(" a: b\n", files.MaxKeys)}, nil).Conda()
	assert.ErrorContains(t, err, ".condarc: it is over the limit of 10000 keys")
}

func FuzzCondarc(f *testing.F) {
	f.Add("channel_alias: https://me:${TOKEN}@a.example\nchannels: [http://b.example/conda-forge]\nssl_verify: ~/ca.pem")
	f.Add("mirrored_channels: &a\n  conda-forge: ['ftp://me:$TOKEN@c.example']\ncustom_multichannels: *a")
	f.Fuzz(func(t *testing.T, content string) {
		mirror, err := host(t, table{"home/.condarc": content}, nil).conda()
		if err != nil {
			require.ErrorContains(t, err, ".condarc")
		} else {
			require.Regexp(t, `^$|^(?i:https?)://[^/]`, mirror.URL)
		}
	})
}
