package contract

// What is mounted in an editor's box.
const (
	// EditorEntrypoint comes before the image's, and EditorStart is what the editor waits for.
	EditorEntrypoint = "/mnt/boxbuild/editor/entrypoint"
	EditorStart      = "/mnt/boxbuild/editor/start"
	// EditorTicket has a source that exists for one start only. Without that the engine refuses the box.
	EditorTicket = "/mnt/boxbuild/editor/ticket"
	// EditorProfile is read last by a login shell.
	EditorProfile = "/etc/profile.d/zz-boxbuild-editor.sh"
)
