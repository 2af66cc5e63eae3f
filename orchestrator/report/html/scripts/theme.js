// The theme is the system's until the reader chooses one. This runs before anything is drawn.

{
  const [root, key] = [document.documentElement, "testset-theme"];
  const system = matchMedia("(prefers-color-scheme: dark)");
  const isDark = () => (root.dataset.theme ? root.dataset.theme === "dark" : system.matches);
  // A sandboxed page has no storage. The choice then lasts until the page is left.
  try {
    root.dataset.theme = localStorage[key] ?? "";
  } catch {}

  addEventListener("DOMContentLoaded", () => {
    const button = document.getElementById("theme");
    const nameButton = () => (button.textContent = isDark() ? "Light" : "Dark");
    button.addEventListener("click", () => {
      root.dataset.theme = isDark() ? "light" : "dark";
      nameButton();
      try {
        localStorage[key] = root.dataset.theme;
      } catch {}
    });
    system.addEventListener("change", nameButton);
    nameButton();
  });
}
