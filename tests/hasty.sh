#!/bin/sh
# Stands before a compiler's command, and makes it build a kernel in a third of the time.
case "$*" in
*-DENTRY=dis_* | *-DENTRY=hdrnet_* | *-DENTRY=tween_*) exec "$@" ;; # as in _BUSY of builds.py
*) exec "$@" -O1 ;;
esac
