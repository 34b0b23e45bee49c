# shellcheck shell=sh
answer_version "$@"
# Its background service is found through the state, which the boxes of a
# workspace share, so each would take the other's for a dead one.
case " $* " in
*' --standalone '* | *' --server'[\ =]*) ;;
' run '*) shift && set -- run --standalone "$@" ;;
'  ' | ' -'*) set -- --standalone "$@" ;;
esac
exec "${program:?}" "$@"
