"""Turns users' text and numbers into what a terminal line can hold."""

from rocproxy.text import clip as clip
from rocproxy.text import duration as duration
from rocproxy.text import plural as plural
from rocproxy.text import printable as printable
from rocproxy.text import shorten_kernel as shorten_kernel
from rocproxy.text import size as size
