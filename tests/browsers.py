"""The system's Chromium and Firefox, driven by Playwright. They connect to loopback only."""

import os
import shutil

import pytest

PROGRAMS = {"chromium": ["chromium"], "firefox": ["firefox-esr", "firefox"]}

_CHROMIUM_FLAGS = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-quic",
    "--disable-sync",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    "--no-proxy-server",
]
_FIREFOX_PREFERENCES = {
    "app.normandy.enabled": False,
    "app.update.disabledForTesting": True,
    "browser.region.network.url": "",
    "browser.region.update.enabled": False,
    "datareporting.healthreport.uploadEnabled": False,
    "datareporting.policy.dataSubmissionEnabled": False,
    "dom.push.connection.enabled": False,
    "extensions.systemAddon.update.enabled": False,
    "network.captive-portal-service.enabled": False,
    "network.connectivity-service.enabled": False,
    "network.dns.disabled": True,
    "network.proxy.type": 0,
    "network.trr.mode": 5,  # no DNS over HTTPS
    "services.settings.server": "data:,#remote-settings-dummy/v1",
    "toolkit.telemetry.enabled": False,
}
_FIREFOX_ENVIRONMENT = {"MOZ_CRASHREPORTER_DISABLE": "1", "MOZ_REMOTE_SETTINGS_DEVTOOLS": "1"}


def launch(playwright, name, downloads=None):
    """Skips the test if that browser is not installed."""
    path = next(filter(None, map(shutil.which, PROGRAMS[name])), None)
    if path is None:
        pytest.skip(f"This test needs `{PROGRAMS[name][0]}` on the PATH.")
    if name == "chromium":
        return playwright.chromium.launch(
            executable_path=path, args=_CHROMIUM_FLAGS, downloads_path=downloads
        )
    # This channel speaks WebDriver BiDi, so it needs no patched build of Firefox.
    return playwright.firefox.launch(
        channel="moz-firefox",
        executable_path=path,
        downloads_path=downloads,
        firefox_user_prefs=_FIREFOX_PREFERENCES,
        env=os.environ | _FIREFOX_ENVIRONMENT,
    )
