// Loads examples/histogram.html for test_browser.py.
import { runWithPage } from "../../../support/programs/chromium.mjs";

/** Runs in the page, and returns the number of blue pixels in three columns of the canvas. */
function measureBarHeights() {
  const context = document.querySelector("canvas").getContext("2d");
  return [800, 1100, 1560].map((x) => {
    const column = context.getImageData(x + 5, 0, 1, 750).data;
    return column.filter((value, i) => i % 4 === 2 && value > 200).length;
  });
}

export function loadHistogram(executablePath, pageUrl, serverUrl, unreachableUrl, screenshotPath) {
  return runWithPage(executablePath, async (page) => {
    await page.goto(`${pageUrl}?url=${serverUrl}`);
    await page.getByText(/^\d\d,\d{3} values/).waitFor();
    await page.screenshot({ path: screenshotPath });
    const barHeights = await page.evaluate(measureBarHeights);
    await page.goto(`${pageUrl}?url=${unreachableUrl}`);
    await page.getByText("cannot connect").waitFor();
    return barHeights;
  });
}
