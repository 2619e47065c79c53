"""Puts the pages and their static files on the app."""

from fastapi import FastAPI

from spanmill.services import Services


def add_pages(app: FastAPI, services: Services) -> None:
    pass
