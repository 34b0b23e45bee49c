package kube

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	_ "embed"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"strings"

	"boxbuild/internal/box/contract"
	"boxbuild/internal/box/helper"
)

// framesProgram is the other end of exec, and describes the streams.
//
//go:embed frames.py
var framesProgram string

const maxFrame = 1 << 20

var errCut = errors.New("the connection to the Pod ended early")

// exec runs a script in a container. 'kubectl exec' can lose the end of either stream and still succeed, so both are
// framed. The script is part of the input, since a command is part of a URL, whose length proxies limit.
func (k Kubectl) exec(ctx context.Context, pod, container, script string, args []string, stdin io.Reader, stdout io.Writer) error {
	running, stop := context.WithCancel(ctx)
	defer stop()
	command := sealed(python(framesProgram, contract.Workspace, contract.Scratch)...)
	cmd, stderr := k.command(running, append([]string{"exec", "--stdin", pod, "--container=" + container, "--"}, command...)...)
	input, inputErr := cmd.StdinPipe()
	output, outputErr := cmd.StdoutPipe()
	if err := cmp.Or(inputErr, outputErr); err != nil {
		return err
	} else if err := cmd.Start(); err != nil {
		return err
	}
	unread := make(chan error, 1)
	go func() {
		if err := sendInput(input, helper.Shell(script, args...), stdin); err != nil {
			unread <- err
			stop()
		}
	}()
	err := receiveOutput(bufio.NewReader(output), cmp.Or(stdout, io.Discard))
	// The end of its input ends the program in the Pod.
	_ = input.Close()
	if !errors.Is(err, errCut) {
		stop()
	}
	_ = output.Close()
	exit := cmd.Wait()
	switch {
	case !errors.Is(err, errCut):
		return err
	case ctx.Err() != nil:
		return context.Cause(ctx)
	case len(unread) > 0:
		return <-unread
	}
	words := stderr.or(cmp.Or(exit, errors.New("it reported nothing")))
	if strings.HasSuffix(words, "exit code 137") {
		return fmt.Errorf("the Pod %s was killed: it was deleted, or ran out of memory or of time", pod)
	}
	return fmt.Errorf("%w; repeat the command (kubectl: %s)", err, words)
}

// sendInput fails only if stdin does. If w does, the output shows why.
func sendInput(w io.Writer, command []string, stdin io.Reader) error {
	send := func(data []byte) bool {
		_, err := w.Write(append(binary.BigEndian.AppendUint32(nil, uint32(len(data))), data...))
		return err == nil
	}
	open := send([]byte(strings.Join(command, "\x00")))
	for buffer := make([]byte, 64<<10); open && stdin != nil; {
		n, err := stdin.Read(buffer)
		open = n == 0 || send(buffer[:n])
		if errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return err
		}
	}
	if open {
		send(nil)
	}
	return nil
}

// receiveOutput copies the script's output, and returns its failure.
func receiveOutput(r io.Reader, stdout io.Writer) error {
	for {
		data, err := readFrame(r)
		if err != nil {
			return err
		} else if len(data) == 0 {
			break
		} else if _, err := stdout.Write(data); err != nil {
			return err
		}
	}
	result, err := readFrame(r)
	if err != nil {
		return err
	}
	code, stderr, _ := bytes.Cut(result, []byte("\n"))
	if string(code) == "0" {
		return nil
	}
	return fmt.Errorf("in the box: %.2000s", cmp.Or(string(bytes.TrimSpace(stderr)), "exit code "+string(code)))
}

func readFrame(r io.Reader) ([]byte, error) {
	var size uint32
	if binary.Read(r, binary.BigEndian, &size) != nil {
		return nil, errCut
	} else if size > maxFrame {
		return nil, errors.New("kubectl printed something other than the Pod's output; if it is a wrapper, make it print only to stderr")
	}
	data := make([]byte, size)
	if _, err := io.ReadFull(r, data); err != nil {
		return nil, errCut
	}
	return data, nil
}
