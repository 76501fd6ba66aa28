import { type CSSVariablesResolver, createTheme } from "@mantine/core";

export const theme = createTheme({
  primaryColor: "navy",
  primaryShade: { light: 7, dark: 6 },
  colors: {
    navy: [
      "#eef3fb",
      "#dbe5f5",
      "#b7cbea",
      "#9dbbea",
      "#86abe6",
      "#4a79c4",
      "#3564ad",
      "#27508f",
      "#1f4175",
      "#18335c",
    ],
    dark: [
      "#e3e7ee",
      "#c3c9d4",
      "#a0a9b8",
      "#7d8696",
      "#3a4250",
      "#2c333f",
      "#212731",
      "#191e26",
      "#13171e",
      "#0e1116",
    ],
  },
  defaultRadius: "sm",
  respectReducedMotion: true,
  fontFamily: "'Inter Variable', system-ui, -apple-system, 'Segoe UI', Roboto, 'Liberation Sans', sans-serif",
  fontSizes: { xs: "0.75rem", sm: "0.8125rem", md: "0.875rem", lg: "1rem", xl: "1.25rem" },
  headings: { fontWeight: "600", sizes: { h1: { fontSize: "1.375rem" }, h2: { fontSize: "0.9375rem" } } },
  components: {
    Paper: { defaultProps: { withBorder: true, radius: "md" } },
    Table: { defaultProps: { horizontalSpacing: "md", verticalSpacing: 8, fz: "sm" } },
  },
});

/** Mantine's own greys and reds fall short of WCAG AA contrast. */
export const cssVariables: CSSVariablesResolver = () => ({
  variables: {},
  light: {
    "--mantine-color-text": "#1b2330",
    "--mantine-color-dimmed": "#586273",
    "--mantine-color-placeholder": "#6b7483",
    "--mantine-color-error": "#b3261e",
  },
  dark: { "--mantine-color-placeholder": "#98a1b0", "--mantine-color-error": "#ff9d94" },
});
