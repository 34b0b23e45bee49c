package pins

// This file says what the box holds. After an edit, run `make pins`.

const (
	// OPENCODE_VERSION
	opencodeVersion OpencodeVersion = "1.18.34"
	// HARNESS_REF
	harnessRef HarnessRef = "2795f1603c1f94148d310b33e75d8e3f6e79222e"
)

func declaration() Declaration {
	return Declaration{
		Opencode:          opencodeVersion,
		Harness:           harnessRef,
		HarnessRepository: "https://github.com/teterkin/opencode-harness",

		Apt: map[Stage][]AptPackage{
			StagePython: {
				"libeatmydata1", // lets dpkg build the image without waiting for the disk
				"python3",
			},
			StageRequired: {
				"build-essential",
				"ca-certificates",
				"curl",
				"git",
				"jq",
				"make",
				"python3-dev",
				"python3-pip",
				"python3-venv",
				"ripgrep",
			},
			// New tools go here: this layer is quick to rebuild.
			StageDaily: {
				"file",
				"less",
				"libnss-wrapper", // gives any uid a name
				"nano",
				"openssh-client",
				"pkgconf",
				"procps",
				"python-is-python3",
				"sqlite3",
				"unzip",
				"vim-tiny",
			},
		},

		// Without a Version, a tool stays where the lock has it until `pins update python`.
		Devtools: []Requirement{
			{Name: "ipython"},
			{Name: "mypy"},
			{Name: "pytest"},
			{Name: "pytest-cov"},
			{Name: "pytest-xdist"},
			{Name: "ruff"},
		},

		// It installs projects for setup.sh, and is no part of the devtools' freeze.
		UV: Requirement{Name: "uv"},

		// What setup.sh offers. The stacks are resolved together, so they can share a venv.
		Stacks: map[string][]Requirement{
			"ml": {
				{Name: "numpy", Version: "2.5.3"},
				{Name: "pandas", Version: "3.0.6"},
				{Name: "scikit-learn", Version: "1.9.1"},
			},
			"web": {
				{Name: "django", Version: "6.1.2"},
				{Name: "fastapi", Version: "0.142.2"},
				{Name: "flask", Version: "3.1.3"},
				{Name: "gunicorn", Version: "26.2.0"},
				{Name: "uvicorn", Version: "0.54.0"},
			},
		},

		Boxes: map[string]Distribution{
			"debian-13": {Release: "debian-13", Python: "3.13", Glibc: "2.41"},
			"ubuntu-24.04": {
				Release: "ubuntu-24.04", Python: "3.12", Glibc: "2.39",
				Base:     "ubuntu:24.04@sha256:fe81560990fae86dc4743202b2cb4d3df98d0bcf949173cecef15ce1127ef852",
				Snapshot: "20261201T000000Z",
			},
		},
	}
}
