#!/bin/sh
# The container's entry point: Lab's commands and flags go to Lab, and anything else runs as it is.
case ${1---help} in
run | check | eval | serve | version | help | -*) exec lab "${@---help}" ;;
*) exec "$@" ;;
esac
